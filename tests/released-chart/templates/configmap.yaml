apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "proxywatch.fullname" . }}
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "proxywatch.labels" . | nindent 4 }}
data:
  config.yaml: |
    {{- include "proxywatch.config" . | nindent 4 }}
