{{/* Names and labels. */}}

{{- define "proxywatch.name" -}}
{{- default .Chart.Name .Values.nameOverride | trunc 63 | trimSuffix "-" }}
{{- end }}

{{- define "proxywatch.fullname" -}}
{{- $name := include "proxywatch.name" . }}
{{- $generated := contains $name .Release.Name | ternary .Release.Name (printf "%s-%s" .Release.Name $name) }}
{{- default $generated .Values.fullnameOverride | trunc 63 | trimSuffix "-" }}
{{- end }}

{{- define "proxywatch.serviceAccountName" -}}
{{- if .Values.serviceAccount.create }}
{{- default (include "proxywatch.fullname" .) .Values.serviceAccount.name }}
{{- else }}
{{- /* Falling back to "default" would hand the agent's roles to the namespace's other pods. */}}
{{- required "set serviceAccount.name when serviceAccount.create is false" .Values.serviceAccount.name }}
{{- end }}
{{- end }}

{{- define "proxywatch.selectorLabels" -}}
app.kubernetes.io/name: {{ include "proxywatch.name" . | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "proxywatch.labels" -}}
{{ include "proxywatch.selectorLabels" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" }}
{{- end }}

{{/* The chart's labels over a map of the operator's. Takes (list $ map). */}}
{{- define "proxywatch.labelsWith" -}}
{{- merge (include "proxywatch.labels" (first .) | fromYaml) (last . | default dict) | toYaml }}
{{- end }}

{{/* Not empty if findings are kept in the cluster. Values that an upgrade reuses may lack the key. */}}
{{- define "proxywatch.storesFindings" -}}
{{- if ne (toString (.Values.findings | default dict).enabled) "false" }}true{{ end }}
{{- end }}

{{/* Not empty if a definition is there and is not this release's. Takes (list $ name). */}}
{{- define "proxywatch.isOfOtherRelease" -}}
{{- with lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" (last .) }}
{{- $marks := .metadata.annotations | default dict }}
{{- $release := (first $).Release }}
{{- if or (ne (get $marks "meta.helm.sh/release-name") $release.Name) (ne (get $marks "meta.helm.sh/release-namespace") $release.Namespace) }}true{{ end }}
{{- end }}
{{- end }}
