# A proxy to watch in addition to those that the agent finds: 3128, host:3128, [v6]:3128, a URL, or
# a list of these. The chart drops a user name and password from a URL.
proxy: []
# Whether the agent finds the proxies that processes or pod specs name. If false, set `proxy`.
findProxies: true
# Whether the agent reports external traffic that skips the proxy and fails. This needs eBPF.
findBypasses: true

image:
  # Required, unless the chart is that of a release.
  repository: ""
  # Default: the chart's appVersion.
  tag: ""
  # A digest such as sha256:... If it is set, the tag is ignored.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# These add to the ranges and API server names that the agent discovers. Each is a string or a list.
serviceCIDR: []
podCIDR: []
nodeCIDR: []
apiServer: []
# Further ranges or domain suffixes that must not be proxied.
internal: []
# The cluster's DNS domain. Default: the domain that the agent discovers, or else cluster.local.
clusterDomain: ""
# With more nodes than this, an agent does not list the other nodes, so set nodeCIDR and podCIDR.
maxNodes: 1000

# Rules for traffic that looks like a fault but is intended. Each matcher is a string or a list.
allow: []
# - reason: The control plane reaches nodes through a tunnel
#   source:
#     process: kube-apiserver   # also: namespace, workload
#   kind: [node, pod]           # also: target, proxy, fault
#   expires: "2030-01-31"

# How the agent captures traffic: ebpf, netfilter, or auto, which tries them in that order.
# The pod gets only the privileges that this back end needs.
backend: auto
# Whether the agent reads a sender's proxy variables and arguments, to find the cause of a fault.
readProcess: true
# The NFLOG group that the netfilter back end uses. Default: a free group.
nflogGroup: null
# Whether the agent records a Warning Event on the sender's pod or node.
kubernetesEvents: true
findings:
  # Whether the agents keep findings in the cluster as ProxyFault objects. Without them, `report` only
  # predicts.
  enabled: true
  # How long a fault is kept after its last request, in s, m, h or d.
  retention: 168h
# How findings are printed: json or text.
output: json
# Which findings are printed: all or misroutes.
print: all
logLevel: info

# The node's cgroups, mounted read-only for the auto and ebpf back ends.
hostCgroup:
  enabled: true
  path: /sys/fs/cgroup
# Whether to add SYS_RESOURCE, which eBPF needs before Linux 5.11: true, false or auto. auto adds the
# capability if a node runs such a kernel when Helm installs or upgrades. `helm template` sees no
# nodes, so with auto it leaves the capability out.
raiseMemlockLimit: auto
# Whether to lift the runtime's default seccomp profile, which denies eBPF in CRI-O before 1.31: true,
# false or auto. auto lifts it if a node runs such a CRI-O, but only if raiseMemlockLimit is also auto.
unconfinedSeccomp: auto
# Whether to add a SecurityContextConstraints: true, false or auto.
# auto adds it if the cluster has OpenShift's API.
openshift: auto

metrics:
  # The agent serves /metrics, /healthz and /readyz on this port, on every address of the node.
  port: 9873
  # Whether the pods get prometheus.io/* annotations, for a Prometheus without the operator.
  scrapeAnnotations: true

# podMonitor and prometheusRule need the Prometheus Operator. Set their `labels` to what your
# Prometheus selects.
podMonitor:
  enabled: false
  labels: {}
  # Default: Prometheus's own scrape interval and timeout.
  interval: ""
  scrapeTimeout: ""
  relabelings: []
  metricRelabelings: []
prometheusRule:
  enabled: false
  labels: {}
  # The URL of your copy of docs/runbook.md. Each alert gets a runbook_url that leads to its entry.
  runbookURL: ""

# A ConfigMap for Grafana's dashboard sidecar.
grafanaDashboard:
  enabled: false
  # Default: the release's namespace.
  namespace: ""
  labels:
    grafana_dashboard: "1"
  annotations: {}

rbac:
  create: true
  # Whether the agent may read OpenShift's Routes. It keeps only their hosts, but a Route can hold a
  # private key.
  readRoutes: true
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

# appArmorProfile goes here. Without seLinuxOptions, the pod gets the type spc_t, which eBPF needs.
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

# The probes use 127.0.0.1, which the kubelet reaches directly even if its NO_PROXY is wrong.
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
# Fargate and virtual nodes are always left out, since they cannot run a DaemonSet.
affinity: {}
# The agent uses the node's resolver, so that it keeps working when cluster DNS is down.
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
