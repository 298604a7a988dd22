{{/* Reads addresses, ranges and names as the agent does. Each template takes one as text. */}}

{{/* Not empty for an IPv4 address. */}}
{{- define "proxywatch.isIPv4" -}}
{{- $byte := "(25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])" }}
{{- if regexMatch (printf "^%s([.]%s){3}$" $byte $byte) . }}true{{ end }}
{{- end }}

{{/* Not empty for an IPv6 address. */}}
{{- define "proxywatch.isIPv6" -}}
{{- $text := . }}
{{- $end := regexFind "[^:]*$" . }}
{{- if include "proxywatch.isIPv4" $end }}
  {{- $text = printf "%s0:0" (trimSuffix $end .) }}
{{- end }}
{{- $groups := "[[:xdigit:]]{1,4}(:[[:xdigit:]]{1,4})*" }}
{{- $count := len (regexFindAll "[[:xdigit:]]+" $text -1) }}
{{- $isWhole := and (eq $count 8) (regexMatch (printf "^%s$" $groups) $text) }}
{{- $isShortened := and (lt $count 8) (regexMatch (printf "^(%s)?::(%s)?$" $groups $groups) $text) }}
{{- if or $isWhole $isShortened }}true{{ end }}
{{- end }}

{{/* Not empty for a range or a single address. */}}
{{- define "proxywatch.isRange" -}}
{{- $parts := regexSplit "/" (regexReplaceAll "[][]" . "") 2 }}
{{- $address := first $parts }}
{{- $length := eq (len $parts) 2 | ternary (last $parts) "0" }}
{{- if and (include "proxywatch.isIPv4" $address) (regexMatch "^[0-9]{1,2}$" $length) (le (atoi $length) 32) }}true{{ end }}
{{- if and (include "proxywatch.isIPv6" $address) (regexMatch "^[0-9]{1,3}$" $length) (le (atoi $length) 128) }}true{{ end }}
{{- end }}

{{/* Not empty for a DNS name. */}}
{{- define "proxywatch.isName" -}}
{{- if regexMatch "^[.]*[\\w-]+([.][\\w-]+)*[.]*$" . }}true{{ end }}
{{- end }}

{{/* Not empty for a range or a domain suffix. */}}
{{- define "proxywatch.isPattern" -}}
{{- if regexMatch "^[0-9.*]*$|[/:]" . }}
  {{- include "proxywatch.isRange" . }}
{{- else }}
  {{- include "proxywatch.isName" (trimPrefix "*" .) }}
{{- end }}
{{- end }}

{{/* Not empty for a port. */}}
{{- define "proxywatch.isPort" -}}
{{- if and (ge (atoi .) 1) (le (atoi .) 65535) }}true{{ end }}
{{- end }}

{{/*
Reads host, host:port or a URL into a JSON object with `host`, `port` and `isName`. The port is 0 if
there is none. The object is empty if the text is none of these.
*/}}
{{- define "proxywatch.hostAndPort" -}}
{{- $text := regexReplaceAll "^(dns|passthrough)://+" . "" }}
{{- $scheme := regexFind "^[A-Za-z][A-Za-z0-9+.-]*://" $text }}
{{- $authority := trimPrefix $scheme $text | regexFind "^[^/?#&;=]*" }}
{{- $host := regexFind "^(\\[[^]]*\\]|[^:]*)" $authority }}
{{- /* An IPv6 address may lack its brackets. */}}
{{- $beforePort := regexReplaceAll ":[0-9]+$" $authority "" }}
{{- range list $beforePort $authority }}
  {{- if include "proxywatch.isIPv6" (regexFind "^[^%]*" .) }}{{ $host = . }}{{ end }}
{{- end }}
{{- $afterHost := trimPrefix $host $authority }}
{{- $port := trimPrefix ":" $afterHost }}
{{- if not $port }}
  {{- $usual := dict "http" "80" "ws" "80" "https" "443" "wss" "443" "ftp" "21" }}
  {{- range list "socks" "socks4" "socks4a" "socks5" "socks5h" }}{{ $_ := set $usual . "1080" }}{{ end }}
  {{- $port = get $usual (lower $scheme | trimSuffix "://") }}
{{- end }}
{{- $host = regexReplaceAll "^\\[(.*)\\]$" $host "${1}" | lower }}
{{- $host = regexReplaceAll "[.]+$" $host "" }}
{{- $isAddress := or (include "proxywatch.isIPv4" $host) (include "proxywatch.isIPv6" (regexFind "^[^%]*" $host)) }}
{{- $isName := and (not (regexMatch "^[0-9.]*$" $host)) (not (empty (include "proxywatch.isName" $host))) }}
{{- if and (or $isAddress $isName) (or (not $afterHost) (include "proxywatch.isPort" $port)) }}
  {{- toJson (dict "host" $host "port" (atoi $port) "isName" $isName) }}
{{- else }}{}
{{- end }}
{{- end }}

{{/* The same for a proxy, which may be a port alone, and must have a port. */}}
{{- define "proxywatch.proxy" -}}
{{- $address := . }}
{{- if regexMatch "^([*]?:)?[0-9]*$" . }}
  {{- $address = printf "0.0.0.0:%s" (regexFind "[0-9]*$" .) }}
{{- end }}
{{- $proxy := include "proxywatch.hostAndPort" $address | fromJson }}
{{- if $proxy.port }}{{ toJson $proxy }}{{ else }}{}{{ end }}
{{- end }}
