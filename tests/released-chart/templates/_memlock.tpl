{{/* Not empty if the agent needs SYS_RESOURCE: before Linux 5.11, BPF maps count as locked memory. */}}
{{- define "proxywatch.raiseMemlockLimit" -}}
{{- if eq (toString .Values.raiseMemlockLimit) "auto" }}
  {{- range (lookup "v1" "Node" "" "").items }}
    {{- /* Only the start of a release such as 4.18.0-553.el8_10.x86_64 is a version. */}}
    {{- $kernel := dig "status" "nodeInfo" "kernelVersion" "" . | regexFind "^[0-9]+[.][0-9]+" }}
    {{- $linux := dig "status" "nodeInfo" "operatingSystem" "" . | eq "linux" }}
    {{- if and $linux (semverCompare "<5.11" ($kernel | default "5.11")) }}true{{ end }}
  {{- end }}
{{- else if .Values.raiseMemlockLimit }}true
{{- end }}
{{- end }}
