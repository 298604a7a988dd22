# Required. The proxy to watch: 3128, host:3128, [v6]:3128, a URL, or a list of these.
# A user name and password in a URL are dropped.
proxy: []

image:
  # Required. No image is published: build one and push it to your registry.
  repository: ""
  # Default: the chart's appVersion.
  tag: ""
  # sha256:...; used instead of the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Added to what the agent discovers. Each is a string or a list.
serviceCIDR: []
podCIDR: []
nodeCIDR: []
apiServer: []
# Further ranges or domain suffixes that must not be proxied.
internal: []
# Default: discovered, else cluster.local.
clusterDomain: ""
# In a larger cluster the agent lists no other nodes, and needs nodeCIDR and podCIDR.
maxNodes: 1000

# Requests that go to the proxy on purpose. Each matcher is a string or a list.
allow: []
# - reason: The control plane reaches nodes through a tunnel
#   source:
#     process: kube-apiserver   # also: namespace, workload
#   kind: [node, pod]           # also: target, proxy
#   expires: "2030-01-31"

# auto, ebpf or netfilter. The pod gets only the privileges that this back end needs.
backend: auto
# Whether a caller's proxy variables and arguments are read, to say why it used the proxy.
readProcess: true
# For the netfilter back end. Default: a free group.
nflogGroup: null
# Whether a Warning Event is recorded on the offending pod or node.
kubernetesEvents: true
# How findings are printed: json or text.
output: json
logLevel: info

# The node's cgroups, mounted read-only for the auto and ebpf back ends.
hostCgroup:
  enabled: true
  path: /sys/fs/cgroup
# Adds SYS_RESOURCE, which eBPF needs before Linux 5.11: true, false, or auto, which adds it if a node
# runs such a kernel when Helm installs or upgrades. `helm template` sees no nodes, and leaves it out.
raiseMemlockLimit: auto

metrics:
  # Opened on every address of the node, for /metrics, /healthz and /readyz.
  port: 9873
  # prometheus.io/* pod annotations, for a Prometheus without the operator.
  scrapeAnnotations: true

# These two need the Prometheus Operator. Set `labels` to what your Prometheus selects.
podMonitor:
  enabled: false
  labels: {}
  # Default: Prometheus's own.
  interval: ""
  scrapeTimeout: ""
  relabelings: []
  metricRelabelings: []
prometheusRule:
  enabled: false
  labels: {}

# A ConfigMap for Grafana's dashboard sidecar.
grafanaDashboard:
  enabled: false
  # Default: the release's.
  namespace: ""
  labels:
    grafana_dashboard: "1"
  annotations: {}

rbac:
  create: true
serviceAccount:
  create: true
  name: ""
  annotations: {}

resources:
  requests:
    cpu: 10m
    memory: 32Mi
  limits:
    memory: 128Mi

# seLinuxOptions and appArmorProfile go here.
podSecurityContext:
  seccompProfile:
    type: RuntimeDefault
# Setting `capabilities` here replaces the set that the chart chooses for the back end.
securityContext:
  runAsUser: 0
  runAsGroup: 0
  privileged: false
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true

# The probes name loopback, which a kubelet with a wrong NO_PROXY still reaches directly.
livenessProbe:
  httpGet:
    host: 127.0.0.1
    path: /healthz
    port: metrics
  periodSeconds: 20
  timeoutSeconds: 5
  failureThreshold: 6
readinessProbe:
  httpGet:
    host: 127.0.0.1
    path: /readyz
    port: metrics
  periodSeconds: 5
  timeoutSeconds: 3

priorityClassName: ""
tolerations:
  - operator: Exists
nodeSelector:
  kubernetes.io/os: linux
affinity: {}
# The node's resolver, so that the agent works while cluster DNS does not.
dnsPolicy: Default
dnsConfig: {}
updateStrategy:
  type: RollingUpdate
  rollingUpdate:
    maxUnavailable: 10%

podLabels: {}
podAnnotations: {}
extraArgs: []
extraEnv: []
nameOverride: ""
fullnameOverride: ""
