{{- if .Values.rbac.create -}}
{{- $name := include "proxywatch.fullname" . -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels:
    {{- include "proxywatch.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [nodes, pods, services]
    verbs: [list, watch]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list, watch]
  - apiGroups: [networking.k8s.io]
    resources: [servicecidrs]
    verbs: [list, watch]
  # Pod ranges, where the CNI ignores the nodes' podCIDRs.
  - apiGroups: [crd.projectcalico.org]
    resources: [ippools]
    verbs: [list]
  - apiGroups: [cilium.io]
    resources: [ciliumpodippools]
    verbs: [list]
  {{- if .Values.kubernetesEvents }}
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels:
    {{- include "proxywatch.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ $name }}
subjects:
  - kind: ServiceAccount
    name: {{ include "proxywatch.serviceAccountName" . }}
    namespace: {{ .Release.Namespace }}
{{- range $namespace, $configMaps := dict "kube-system" (list "kubeadm-config" "cilium-config") "kube-public" (list "cluster-info") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  namespace: {{ $namespace }}
  labels:
    {{- include "proxywatch.labels" $ | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [{{ join ", " $configMaps }}]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}
  namespace: {{ $namespace }}
  labels:
    {{- include "proxywatch.labels" $ | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ $name }}
subjects:
  - kind: ServiceAccount
    name: {{ include "proxywatch.serviceAccountName" $ }}
    namespace: {{ $.Release.Namespace }}
{{- end }}
{{- end }}
