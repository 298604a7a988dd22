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
  - apiGroups: [networking.k8s.io]
    resources: [ingresses]
    verbs: [list, watch]
  # Pod ranges, where the CNI ignores the nodes' podCIDRs.
  - apiGroups: [crd.projectcalico.org, projectcalico.org]
    resources: [ippools]
    verbs: [list]
  - apiGroups: [cilium.io]
    resources: [ciliumpodippools]
    verbs: [list]
  # OpenShift's names for the API server, its ranges and its proxy.
  - apiGroups: [config.openshift.io]
    resources: [infrastructures, networks, proxies]
    resourceNames: [cluster]
    verbs: [list]
  {{- if ne (toString .Values.rbac.readRoutes) "false" }}
  - apiGroups: [route.openshift.io]
    resources: [routes]
    verbs: [list, watch]
  {{- end }}
  {{- if .Values.kubernetesEvents }}
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
  {{- end }}
{{- if include "proxywatch.storesFindings" . }}
  - apiGroups: [proxywatch.io]
    resources: [proxyfaults]
    verbs: [get, list, create, update, delete]
  - apiGroups: [proxywatch.io]
    resources: [nodecoverages]
    verbs: [get, create, update]
---
# The roles edit and admin take this from view, and so can read the objects but not write them.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-view
  labels:
    {{- include "proxywatch.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [proxywatch.io]
    resources: [proxyfaults, nodecoverages]
    verbs: [get, list, watch]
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
