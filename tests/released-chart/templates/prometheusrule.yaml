{{- if .Values.prometheusRule.enabled -}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "proxywatch.fullname" . }}
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "proxywatch.labelsWith" (list . .Values.prometheusRule.labels) | nindent 4 }}
spec:
  {{- .Files.Get "files/alerts.yaml" | trim | nindent 2 }}
{{- end }}
