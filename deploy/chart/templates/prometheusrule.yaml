{{- if .Values.prometheusRule.enabled -}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "proxywatch.fullname" . }}
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "proxywatch.labelsWith" (list . .Values.prometheusRule.labels) | nindent 4 }}
spec:
  {{- $spec := .Files.Get "files/alerts.yaml" | fromYaml }}
  {{- with $url := .Values.prometheusRule.runbookURL }}
    {{- range (first $spec.groups).rules }}
      {{- if .alert }}
        {{- $_ := set .annotations "runbook_url" (printf "%s#%s" $url (lower .alert)) }}
      {{- end }}
    {{- end }}
  {{- end }}
  {{- toYaml $spec | nindent 2 }}
{{- end }}
