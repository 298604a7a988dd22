{{/* Refuses values that fit the schema, and that the agent would not start with. */}}

{{/* The items of a value or a list of values, which commas or white space separate, as a JSON list. */}}
{{- define "proxywatch.items" -}}
{{- $text := kindIs "slice" . | ternary . (list .) | compact | join "," }}
{{- regexFindAll "[^,\\s\\v\\x{85}\\x{feff}\\pZ]+" $text -1 | toJson }}
{{- end }}

{{/* Takes (list name value), and returns the value's proxies as a JSON list. */}}
{{- define "proxywatch.checkedProxies" -}}
{{- $proxies := list }}
{{- range include "proxywatch.items" (last .) | fromJsonArray }}
  {{- $proxy := include "proxywatch.proxy" . | fromJson }}
  {{- if not $proxy }}
    {{- fail (printf "%s %q is not a proxy with a port from 1 to 65535; write 3128, host:3128, [v6]:3128 or a URL" (first $) .) }}
  {{- end }}
  {{- $proxies = append $proxies $proxy }}
{{- end }}
{{- toJson $proxies }}
{{- end }}

{{/* Takes the agent's configuration as .config, whose addresses have no credentials, and .values. */}}
{{- define "proxywatch.check" -}}
{{- $watched := include "proxywatch.checkedProxies" (list "proxy" .config.proxy) | fromJsonArray }}
{{- if gt (len (uniq $watched)) 256 }}
  {{- fail "proxy has more than 256 proxies; give their ports without addresses" }}
{{- end }}
{{- if and (hasKey .config "find-proxies") (not $watched) }}
  {{- fail "with findProxies off, set proxy to the proxy's address, such as --set proxy=proxy.example.com:3128" }}
{{- end }}
{{- range $name, $key := dict "serviceCIDR" "service-cidr" "podCIDR" "pod-cidr" "nodeCIDR" "node-cidr" }}
  {{- range include "proxywatch.items" (get $.config $key) | fromJsonArray }}
    {{- if not (include "proxywatch.isRange" .) }}
      {{- fail (printf "%s %q is not a range; write one as 10.96.0.0/12 or fd00::/108" $name .) }}
    {{- end }}
  {{- end }}
{{- end }}
{{- range include "proxywatch.items" (get .config "api-server") | fromJsonArray }}
  {{- if not (include "proxywatch.hostAndPort" . | fromJson) }}
    {{- fail (printf "apiServer %q is not a host, host:port or a URL" .) }}
  {{- end }}
{{- end }}
{{- range include "proxywatch.items" (get .config "internal") | fromJsonArray }}
  {{- if not (include "proxywatch.isPattern" .) }}
    {{- fail (printf "internal %q is not a range or a domain; write one as 10.0.0.0/8 or corp.example" .) }}
  {{- end }}
{{- end }}
{{- with get .config "cluster-domain" | trim }}
  {{- if not (include "proxywatch.isName" .) }}
    {{- fail (printf "clusterDomain %q is not a DNS name; write one as cluster.local" .) }}
  {{- end }}
{{- end }}
{{- /* Arguments and variables can name proxies too. */}}
{{- $knowsProxies := not (or .values.extraArgs .values.extraEnv) }}
{{- range $index, $rule := .config.allow }}
  {{- $name := printf "allow[%d]" $index }}
  {{- include "proxywatch.checkAllowRule" (list $name $rule) }}
  {{- range include "proxywatch.checkedProxies" (list (printf "%s.proxy" $name) $rule.proxy) | fromJsonArray }}
    {{- if and .isName $knowsProxies (not (has . $watched)) }}
      {{- fail (printf "%s.proxy %s:%v is not among the watched proxies; add it to proxy, or give a port or an address" $name .host .port) }}
    {{- end }}
  {{- end }}
{{- end }}
{{- end }}

{{/* Takes (list name rule). */}}
{{- define "proxywatch.checkAllowRule" -}}
{{- $name := first . }}
{{- $rule := last . }}
{{- if not (trim $rule.reason) }}
  {{- fail (printf "%s.reason is empty; say why this traffic is fine" $name) }}
{{- end }}
{{- $matchers := merge (pick $rule "target" "kind" "proxy") ($rule.source | default dict) }}
{{- range $key, $value := $matchers }}
  {{- if not (include "proxywatch.items" $value | fromJsonArray) }}
    {{- fail (printf "%s has an empty %s, which would match everything; give it a value or remove it" $name $key) }}
  {{- end }}
{{- end }}
{{- $faults := include "proxywatch.items" ($rule.fault | default "misroute") | fromJsonArray }}
{{- if and (not $matchers) (has "misroute" $faults) }}
  {{- fail (printf "%s would allow everything; give it a source, target, kind or proxy" $name) }}
{{- end }}
{{- range include "proxywatch.items" (get $rule "target") | fromJsonArray }}
  {{- $host := regexReplaceAll "^[*.]*" . "" }}
  {{- $host = regexReplaceAll "^([A-Za-z][A-Za-z0-9+.-]*://)?[^/]*@" $host "${1}" }}
  {{- $isHost := and (or (not (contains "/" .)) (contains "://" .)) (include "proxywatch.hostAndPort" $host | fromJson) }}
  {{- if not (or (include "proxywatch.isPattern" .) $isHost) }}
    {{- /* The value is not shown, since it may hold a password. */}}
    {{- fail (printf "%s.target has an item that is not a range, a domain, host:port or a URL" $name) }}
  {{- end }}
{{- end }}
{{- with $rule.expires }}
  {{- if ne (toDate "2006-01-02" . | date "2006-01-02") . }}
    {{- fail (printf "%s.expires %q is not a date" $name .) }}
  {{- end }}
{{- end }}
{{- end }}
