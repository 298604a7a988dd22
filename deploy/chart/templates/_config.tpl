{{/* The agent's configuration file, from the values. */}}

{{/*
Replaces .key in the map .in, a scalar or a list of addresses, with a list of strings that hold no
user name or password.
*/}}
{{- define "proxywatch.stripCredentials" -}}
{{- $given := get .in .key }}
{{- $stripped := list }}
{{- range kindIs "slice" $given | ternary $given (list $given) | compact }}
  {{- $address := toString . | trim }}
  {{- /* The comma may separate addresses or be part of a password. Guessing could leak half of it. */}}
  {{- if and (contains "@" $address) (contains "," $address) }}
    {{- fail (printf "%s has both a comma and credentials: leave the credentials out, the agent needs none" $.key) }}
  {{- end }}
  {{- $stripped = append $stripped (regexReplaceAll "(?s)^([A-Za-z][A-Za-z0-9+.-]*://)?.*@" $address "${1}") }}
{{- end }}
{{- if $stripped }}
  {{- $_ := set .in .key $stripped }}
{{- else }}
  {{- $_ := unset .in .key }}
{{- end }}
{{- end }}

{{- define "proxywatch.config" -}}
{{- $config := dict
  "listen" (printf ":%d" (int .Values.metrics.port))
  "backend" .Values.backend
  "read-process" .Values.readProcess
  "kubernetes-events" .Values.kubernetesEvents
  "max-nodes" (int .Values.maxNodes)
  "output" .Values.output
  "log-level" .Values.logLevel
}}
{{- range $key, $value := dict
  "proxy" .Values.proxy
  "api-server" .Values.apiServer
  "service-cidr" .Values.serviceCIDR
  "pod-cidr" .Values.podCIDR
  "node-cidr" .Values.nodeCIDR
  "internal" .Values.internal
}}
  {{- $_ := set $config $key $value }}
  {{- include "proxywatch.stripCredentials" (dict "in" $config "key" $key) }}
{{- end }}
{{- /* Values that an upgrade reuses may lack the key, which then means true. */}}
{{- if eq (toString .Values.findProxies) "false" }}
  {{- $_ := set $config "find-proxies" false }}
{{- end }}
{{- if eq (toString .Values.findBypasses) "false" }}
  {{- $_ := set $config "find-bypasses" false }}
{{- end }}
{{- if eq (toString .Values.print) "misroutes" }}
  {{- $_ := set $config "print" "misroutes" }}
{{- end }}
{{- if not (include "proxywatch.storesFindings" .) }}
  {{- $_ := set $config "findings" false }}
{{- end }}
{{- $_ := set $config "findings-retention" ((.Values.findings | default dict).retention | default "168h") }}
{{- with .Values.clusterDomain }}
  {{- $_ := set $config "cluster-domain" . }}
{{- end }}
{{- /* 0 is a group too. */}}
{{- if not (kindIs "invalid" .Values.nflogGroup) }}
  {{- $_ := set $config "nflog-group" (int .Values.nflogGroup) }}
{{- end }}
{{- with .Values.allow }}
  {{- $_ := set $config "allow" (deepCopy .) }}
  {{- range $config.allow }}
    {{- include "proxywatch.stripCredentials" (dict "in" . "key" "proxy") }}
  {{- end }}
{{- end }}
{{- include "proxywatch.check" (dict "config" $config "values" .Values) }}
{{- toYaml $config }}
{{- end }}
