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
    kubernetes-events: true
    listen: :9873
    log-level: info
    max-nodes: 1000
    output: json
    read-process: true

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
        checksum/config: 6a6dc3be72a8e434762640a6b3a617ed950e11818d337bc30664a12c73575736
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
