{{- if include "proxywatch.openshift" . -}}
# None of OpenShift's own constraints admits the agent without admitting much more.
apiVersion: security.openshift.io/v1
kind: SecurityContextConstraints
metadata:
  name: {{ include "proxywatch.fullname" . }}
  labels:
    {{- include "proxywatch.labels" . | nindent 4 }}
users:
  - system:serviceaccount:{{ .Release.Namespace }}:{{ include "proxywatch.serviceAccountName" . }}
priority: null
allowHostDirVolumePlugin: true
allowHostIPC: false
allowHostNetwork: true
allowHostPID: false
allowHostPorts: true
allowPrivilegeEscalation: {{ dig "allowPrivilegeEscalation" true (.Values.securityContext | default dict) }}
allowPrivilegedContainer: {{ dig "privileged" false (.Values.securityContext | default dict) }}
allowedCapabilities: {{ include "proxywatch.capabilities" . }}
defaultAddCapabilities: []
requiredDropCapabilities: []
readOnlyRootFilesystem: false
runAsUser: {type: RunAsAny}
seLinuxContext: {type: RunAsAny}
fsGroup: {type: RunAsAny}
supplementalGroups: {type: RunAsAny}
seccompProfiles: ["*"]
volumes: [configMap, emptyDir, hostPath, projected]
{{- end }}
