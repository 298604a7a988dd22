{{- if .Values.podMonitor.enabled -}}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "proxywatch.fullname" . }}
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "proxywatch.labelsWith" (list . .Values.podMonitor.labels) | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "proxywatch.selectorLabels" . | nindent 6 }}
  podMetricsEndpoints:
    - port: metrics
      {{- with .Values.podMonitor.interval }}
      interval: {{ . }}
      {{- end }}
      {{- with .Values.podMonitor.scrapeTimeout }}
      scrapeTimeout: {{ . }}
      {{- end }}
      relabelings:
        - action: replace
          sourceLabels: [__meta_kubernetes_pod_node_name]
          targetLabel: node
        # ProxywatchNotCapturing knows an agent that has never answered by its job.
        - action: replace
          replacement: proxywatch
          targetLabel: job
        {{- with .Values.podMonitor.relabelings }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- with .Values.podMonitor.metricRelabelings }}
      metricRelabelings:
        {{- toYaml . | nindent 8 }}
      {{- end }}
{{- end }}
