{{- $ebpf := ne .Values.backend "netfilter" }}
{{- $hostCgroup := and $ebpf .Values.hostCgroup.enabled }}

{{- $capabilities := list "NET_ADMIN" }}
{{- if $ebpf }}
  {{- $capabilities = concat $capabilities (list "BPF" "PERFMON") }}
  {{- if include "proxywatch.raiseMemlockLimit" . }}
    {{- $capabilities = append $capabilities "SYS_RESOURCE" }}
  {{- end }}
{{- end }}
{{- $securityContext := deepCopy (.Values.securityContext | default dict) }}
{{- if not $securityContext.capabilities }}
  {{- $_ := set $securityContext "capabilities" (dict "drop" (list "ALL") "add" $capabilities) }}
{{- end }}

{{- $annotations := dict "checksum/config" (include "proxywatch.config" . | sha256sum) }}
{{- /* Beside a PodMonitor, the annotations could have each agent scraped and counted twice. */}}
{{- if and .Values.metrics.scrapeAnnotations (not .Values.podMonitor.enabled) }}
  {{- $_ := set $annotations "prometheus.io/scrape" "true" }}
  {{- $_ := set $annotations "prometheus.io/port" (toString (int .Values.metrics.port)) }}
{{- end }}

{{- $image := required "set image.repository to where you pushed the image" .Values.image.repository }}
{{- if .Values.image.digest }}
  {{- $image = printf "%s@%s" $image .Values.image.digest }}
{{- else }}
  {{- $tag := .Values.image.tag }}
  {{- /* A number in a values file is a float, which would print as 2.0260102e+07. */}}
  {{- if kindIs "float64" $tag }}{{ $tag = int64 $tag }}{{ end }}
  {{- $image = printf "%s:%v" $image ($tag | default .Chart.AppVersion) }}
{{- end -}}

apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ include "proxywatch.fullname" . }}
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "proxywatch.labels" . | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "proxywatch.selectorLabels" . | nindent 6 }}
  {{- with .Values.updateStrategy }}
  updateStrategy:
    type: {{ .type }}
    {{- if and (eq .type "RollingUpdate") .rollingUpdate }}
    rollingUpdate:
      {{- toYaml .rollingUpdate | nindent 6 }}
    {{- end }}
  {{- end }}
  template:
    metadata:
      labels:
        {{- include "proxywatch.labelsWith" (list . .Values.podLabels) | nindent 8 }}
      annotations:
        {{- merge $annotations (.Values.podAnnotations | default dict) | toYaml | nindent 8 }}
    spec:
      serviceAccountName: {{ include "proxywatch.serviceAccountName" . }}
      # The agent must start without a CNI, and the netfilter back end watches this namespace.
      hostNetwork: true
      # A Service called proxywatch would set PROXYWATCH_* variables, which the agent reads as settings.
      enableServiceLinks: false
      {{- range $key := list "dnsPolicy" "priorityClassName" }}
      {{- with get $.Values $key }}
      {{ $key }}: {{ quote . }}
      {{- end }}
      {{- end }}
      {{- range $key := list "dnsConfig" "imagePullSecrets" "nodeSelector" "affinity" "tolerations" }}
      {{- with get $.Values $key }}
      {{ $key }}:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
      {{- with .Values.podSecurityContext }}
      securityContext:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      containers:
        - name: proxywatch
          image: {{ quote $image }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - run
            - --config
            - /etc/proxywatch/config.yaml
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - name: PROXYWATCH_CONFIG
              value: /etc/proxywatch/config.yaml
            - name: PROXYWATCH_NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - name: metrics
              containerPort: {{ int .Values.metrics.port }}
              protocol: TCP
          {{- range $key := list "livenessProbe" "readinessProbe" "resources" }}
          {{- with get $.Values $key }}
          {{ $key }}:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          {{- end }}
          securityContext:
            {{- toYaml $securityContext | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - name: config
              mountPath: /etc/proxywatch
              readOnly: true
            - name: run
              mountPath: /run/proxywatch
            {{- if $hostCgroup }}
            - name: host-cgroup
              mountPath: /host/sys/fs/cgroup
              readOnly: true
              {{- if semverCompare ">=1.31.0-0" .Capabilities.KubeVersion.Version }}
              # On a hybrid host the hierarchies are mounts of their own below this one.
              recursiveReadOnly: IfPossible
              {{- end }}
            {{- end }}
      volumes:
        - name: config
          configMap:
            name: {{ include "proxywatch.fullname" . }}
        - name: run
          emptyDir: {}
        {{- if $hostCgroup }}
        - name: host-cgroup
          hostPath:
            path: {{ quote .Values.hostCgroup.path }}
            type: Directory
        {{- end }}
