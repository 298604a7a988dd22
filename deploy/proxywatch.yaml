---
# Source: proxywatch/templates/serviceaccount.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: proxywatch
  namespace: kube-system
  labels:
    app.kubernetes.io/name: "proxywatch"
    app.kubernetes.io/instance: "proxywatch"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/managed-by: Helm
    helm.sh/chart: proxywatch-0.1.0

---
# Source: proxywatch/templates/configmap.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: proxywatch
  namespace: kube-system
  labels:
    app.kubernetes.io/name: "proxywatch"
    app.kubernetes.io/instance: "proxywatch"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/managed-by: Helm
    helm.sh/chart: proxywatch-0.1.0
data:
  config.yaml: |
    backend: auto
    findings-retention: 168h
    kubernetes-events: true
    listen: :9873
    log-level: info
    max-nodes: 1000
    output: json
    read-process: true

---
# Source: proxywatch/templates/definitions.yaml
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  labels:
    app.kubernetes.io/instance: proxywatch
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: proxywatch
    app.kubernetes.io/version: 0.1.0
    helm.sh/chart: proxywatch-0.1.0
  name: proxyfaults.proxywatch.io
spec:
  group: proxywatch.io
  names:
    kind: ProxyFault
    plural: proxyfaults
    singular: proxyfault
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .workload
      name: Workload
      type: string
    - jsonPath: .severity
      name: Severity
      type: string
    - jsonPath: .fault
      name: Fault
      type: string
    - jsonPath: .target
      name: Target
      type: string
    - jsonPath: .count
      name: Count
      type: integer
    - jsonPath: .lastSeen
      name: Last seen
      type: date
    - jsonPath: .cause
      name: Cause
      priority: 1
      type: string
    - jsonPath: .nodes
      name: Nodes
      priority: 1
      type: string
    - jsonPath: .findings[0].diagnosis.fix
      name: Fix
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: One workload's proxy fault with one cause, as the agents have
          seen it.
        properties:
          cause:
            type: string
          cluster:
            description: The cluster's ranges and domain, for readers who may see
              only this namespace.
            type: object
            x-kubernetes-preserve-unknown-fields: true
          container:
            type: string
          count:
            description: How many requests have failed.
            type: integer
          fault:
            description: misroute, bypass or proxy_failure.
            type: string
          findings:
            description: The latest finding for each target, in the form that the
              agent prints.
            items:
              type: object
              x-kubernetes-preserve-unknown-fields: true
            type: array
          firstSeen:
            format: date-time
            type: string
          hasMoreNodes:
            type: boolean
          lastSeen:
            format: date-time
            type: string
          nodes:
            description: The nodes that saw it last, the latest first.
            items:
              type: string
            type: array
          recentCount:
            description: The count at lastSeen, with each request's weight halved
              every ten minutes.
            type: integer
          severity:
            description: The worst among its findings.
            type: string
          target:
            description: The target of its latest request.
            type: string
          workload:
            description: The workload, the unit or the process.
            type: string
        type: object
    served: true
    storage: true
---
# Source: proxywatch/templates/definitions.yaml
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  labels:
    app.kubernetes.io/instance: proxywatch
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: proxywatch
    app.kubernetes.io/version: 0.1.0
    helm.sh/chart: proxywatch-0.1.0
  name: nodecoverages.proxywatch.io
spec:
  group: proxywatch.io
  names:
    kind: NodeCoverage
    plural: nodecoverages
    singular: nodecoverage
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .ready
      name: Ready
      type: boolean
    - jsonPath: .backend
      name: Backend
      type: string
    - jsonPath: .bypassWatch
      name: Bypasses
      type: string
    - jsonPath: .requests
      name: Requests
      type: integer
    - jsonPath: .watchedSince
      name: Watched
      type: date
    - jsonPath: .updatedAt
      name: Updated
      type: date
    - jsonPath: .proxies
      name: Proxies
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: What the agent on one node could and could not have seen.
        properties:
          backend:
            type: string
          blindSpots:
            description: How many senders have connections that it cannot read.
            type: integer
          bypassWatch:
            description: How far the agent finds traffic that skips the proxy.
            type: string
          eventsLost:
            type: integer
          faults:
            description: The faults of this node's own parts, and whether each has
              been mended here.
            items:
              type: object
              x-kubernetes-preserve-unknown-fields: true
            type: array
          knowsRanges:
            type: boolean
          notReadyBecause:
            type: string
          proxies:
            items:
              type: string
            type: array
          ready:
            type: boolean
          requests:
            description: How many requests it has judged.
            type: integer
          unstoredFaults:
            description: How many faults it has failed to store.
            type: integer
          updatedAt:
            format: date-time
            type: string
          validUntil:
            description: After this the record is stale.
            format: date-time
            type: string
          watchedSince:
            format: date-time
            type: string
        type: object
    served: true
    storage: true

---
# Source: proxywatch/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: proxywatch
  labels:
    app.kubernetes.io/name: "proxywatch"
    app.kubernetes.io/instance: "proxywatch"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/managed-by: Helm
    helm.sh/chart: proxywatch-0.1.0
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
  - apiGroups: [route.openshift.io]
    resources: [routes]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
  - apiGroups: [proxywatch.io]
    resources: [proxyfaults]
    verbs: [get, list, create, update, delete]
  - apiGroups: [proxywatch.io]
    resources: [nodecoverages]
    verbs: [get, create, update]
---
# Source: proxywatch/templates/rbac.yaml
# The roles edit and admin take this from view, and so can read the objects but not write them.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: proxywatch-view
  labels:
    app.kubernetes.io/name: "proxywatch"
    app.kubernetes.io/instance: "proxywatch"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/managed-by: Helm
    helm.sh/chart: proxywatch-0.1.0
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [proxywatch.io]
    resources: [proxyfaults, nodecoverages]
    verbs: [get, list, watch]
---
# Source: proxywatch/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: proxywatch
  labels:
    app.kubernetes.io/name: "proxywatch"
    app.kubernetes.io/instance: "proxywatch"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/managed-by: Helm
    helm.sh/chart: proxywatch-0.1.0
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: proxywatch
subjects:
  - kind: ServiceAccount
    name: proxywatch
    namespace: kube-system
---
# Source: proxywatch/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: proxywatch
  namespace: kube-public
  labels:
    app.kubernetes.io/name: "proxywatch"
    app.kubernetes.io/instance: "proxywatch"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/managed-by: Helm
    helm.sh/chart: proxywatch-0.1.0
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [cluster-info]
    verbs: [get]
---
# Source: proxywatch/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: proxywatch
  namespace: kube-system
  labels:
    app.kubernetes.io/name: "proxywatch"
    app.kubernetes.io/instance: "proxywatch"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/managed-by: Helm
    helm.sh/chart: proxywatch-0.1.0
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [kubeadm-config, cilium-config]
    verbs: [get]
---
# Source: proxywatch/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: proxywatch
  namespace: kube-public
  labels:
    app.kubernetes.io/name: "proxywatch"
    app.kubernetes.io/instance: "proxywatch"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/managed-by: Helm
    helm.sh/chart: proxywatch-0.1.0
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: proxywatch
subjects:
  - kind: ServiceAccount
    name: proxywatch
    namespace: kube-system
---
# Source: proxywatch/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: proxywatch
  namespace: kube-system
  labels:
    app.kubernetes.io/name: "proxywatch"
    app.kubernetes.io/instance: "proxywatch"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/managed-by: Helm
    helm.sh/chart: proxywatch-0.1.0
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: proxywatch
subjects:
  - kind: ServiceAccount
    name: proxywatch
    namespace: kube-system

---
# Source: proxywatch/templates/daemonset.yaml
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: proxywatch
  namespace: kube-system
  labels:
    app.kubernetes.io/name: "proxywatch"
    app.kubernetes.io/instance: "proxywatch"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/managed-by: Helm
    helm.sh/chart: proxywatch-0.1.0
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: "proxywatch"
      app.kubernetes.io/instance: "proxywatch"
  updateStrategy:
    type: RollingUpdate
    rollingUpdate:
      maxUnavailable: 10%
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: proxywatch
        app.kubernetes.io/managed-by: Helm
        app.kubernetes.io/name: proxywatch
        app.kubernetes.io/version: 0.1.0
        helm.sh/chart: proxywatch-0.1.0
      annotations:
        checksum/config: 36ad6daf5ecb532277aab6dbfc644b5b06b608fd5d4ade4fd1e1679829ec959b
        prometheus.io/port: "9873"
        prometheus.io/scrape: "true"
    spec:
      serviceAccountName: proxywatch
      # The agent must start without a CNI, and the netfilter back end watches this namespace.
      hostNetwork: true
      # A Service called proxywatch would set PROXYWATCH_* variables, which the agent reads as settings.
      enableServiceLinks: false
      dnsPolicy: "Default"
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
            - matchExpressions:
              - key: eks.amazonaws.com/compute-type
                operator: NotIn
                values:
                - fargate
              - key: type
                operator: NotIn
                values:
                - virtual-kubelet
      securityContext:
        seLinuxOptions:
          type: spc_t
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: proxywatch
          image: "registry.example.com/proxywatch:0.1.0"
          imagePullPolicy: IfNotPresent
          args:
            - run
            - --config
            - /etc/proxywatch/config.yaml
          env:
            - name: PROXYWATCH_CONFIG
              value: /etc/proxywatch/config.yaml
            - name: PROXYWATCH_NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
          ports:
            - name: metrics
              containerPort: 9873
              protocol: TCP
          livenessProbe:
            failureThreshold: 6
            httpGet:
              host: 127.0.0.1
              path: /healthz
              port: metrics
            periodSeconds: 20
            timeoutSeconds: 5
          readinessProbe:
            httpGet:
              host: 127.0.0.1
              path: /readyz
              port: metrics
            periodSeconds: 5
            timeoutSeconds: 3
          resources:
            limits:
              memory: 128Mi
            requests:
              cpu: 10m
              memory: 32Mi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              add:
              - NET_ADMIN
              - BPF
              - PERFMON
              drop:
              - ALL
            privileged: false
            readOnlyRootFilesystem: true
            runAsGroup: 0
            runAsUser: 0
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - name: config
              mountPath: /etc/proxywatch
              readOnly: true
            - name: run
              mountPath: /run/proxywatch
            - name: host-cgroup
              mountPath: /host/sys/fs/cgroup
              readOnly: true
              # On a hybrid host the hierarchies are mounts of their own below this one.
              recursiveReadOnly: IfPossible
      volumes:
        - name: config
          configMap:
            name: proxywatch
        - name: run
          emptyDir: {}
        - name: host-cgroup
          hostPath:
            path: "/sys/fs/cgroup"
            type: Directory
