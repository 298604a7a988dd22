{{/*
What some platforms need. Each value is true, false or auto, and values that an upgrade reuses may
lack it, which means auto.
*/}}

{{/* Not empty on OpenShift. */}}
{{- define "proxywatch.openshift" -}}
{{- $value := toString .Values.openshift }}
{{- if or (eq $value "true") (and (ne $value "false") (.Capabilities.APIVersions.Has "security.openshift.io/v1")) }}true{{ end }}
{{- end }}

{{/* Not empty if the runtime's default seccomp profile denies bpf(), as CRI-O's does before 1.31. */}}
{{- define "proxywatch.unconfinedSeccomp" -}}
{{- $value := toString .Values.unconfinedSeccomp }}
{{- if eq $value "true" }}true
{{- else if and (ne $value "false") (eq (toString .Values.raiseMemlockLimit) "auto") }}
  {{- /* Whoever may not list nodes has set raiseMemlockLimit, to spare Helm that lookup. */}}
  {{- range (lookup "v1" "Node" "" "").items }}
    {{- $runtime := dig "status" "nodeInfo" "containerRuntimeVersion" "" . | regexFind "^cri-o://[0-9]+[.][0-9]+" }}
    {{- if semverCompare "<1.31" (trimPrefix "cri-o://" $runtime | default "1.31") }}true{{ end }}
  {{- end }}
{{- end }}
{{- end }}

{{/* The capabilities that the back end needs, as a JSON list. */}}
{{- define "proxywatch.capabilities" -}}
{{- $capabilities := list "NET_ADMIN" }}
{{- if ne .Values.backend "netfilter" }}
  {{- $capabilities = concat $capabilities (list "BPF" "PERFMON") }}
  {{- if include "proxywatch.raiseMemlockLimit" . }}
    {{- $capabilities = append $capabilities "SYS_RESOURCE" }}
  {{- end }}
{{- end }}
{{- dig "capabilities" "add" $capabilities (.Values.securityContext | default dict) | toJson }}
{{- end }}

{{- define "proxywatch.podSecurityContext" -}}
{{- $context := deepCopy (.Values.podSecurityContext | default dict) }}
{{- $isDefault := eq (dig "seccompProfile" "type" "" $context) "RuntimeDefault" }}
{{- if and $isDefault (ne .Values.backend "netfilter") (include "proxywatch.unconfinedSeccomp" .) }}
  {{- $_ := set $context "seccompProfile" (dict "type" "Unconfined") }}
{{- end }}
{{- /* container-selinux gives the class bpf to spc_t, and to no ordinary container. Without SELinux this is ignored. */}}
{{- if and (or (ne .Values.backend "netfilter") (include "proxywatch.openshift" .)) (not $context.seLinuxOptions) }}
  {{- $_ := set $context "seLinuxOptions" (dict "type" "spc_t") }}
{{- end }}
{{- toYaml $context }}
{{- end }}

{{/* Keeps the DaemonSet off nodes that cannot run one, where its pods would stay Pending. */}}
{{- define "proxywatch.affinity" -}}
{{- $affinity := deepCopy (.Values.affinity | default dict) }}
{{- $required := "requiredDuringSchedulingIgnoredDuringExecution" }}
{{- $nodeAffinity := $affinity.nodeAffinity | default dict }}
{{- $terms := dig $required "nodeSelectorTerms" (list dict) $nodeAffinity }}
{{- $realNodes := list
  (dict "key" "eks.amazonaws.com/compute-type" "operator" "NotIn" "values" (list "fargate"))
  (dict "key" "type" "operator" "NotIn" "values" (list "virtual-kubelet"))
}}
{{- range $terms }}
  {{- $_ := set . "matchExpressions" (concat (.matchExpressions | default list) $realNodes) }}
{{- end }}
{{- $_ := set $nodeAffinity $required (dict "nodeSelectorTerms" $terms) }}
{{- toYaml (set $affinity "nodeAffinity" $nodeAffinity) }}
{{- end }}
