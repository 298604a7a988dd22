{{- /* Helm never upgrades what is in crds/, so the definitions are templates. */}}
{{- if include "proxywatch.storesFindings" . }}
{{- range $file := list "files/proxyfaults.yaml" "files/nodecoverages.yaml" }}
{{- $definition := $.Files.Get $file | fromYaml }}
{{- $present := lookup $definition.apiVersion $definition.kind "" $definition.metadata.name }}
{{- $own := dict "meta.helm.sh/release-name" $.Release.Name "meta.helm.sh/release-namespace" $.Release.Namespace }}
{{- $marks := pick (dig "metadata" "annotations" dict $present) "meta.helm.sh/release-name" "meta.helm.sh/release-namespace" }}
{{- /* A second release uses the definitions of the first. */}}
{{- if or (not $present) (deepEqual $marks $own) }}
{{- $_ := set $definition.metadata "labels" (include "proxywatch.labels" $ | fromYaml) }}
{{- /* Deleting a definition would delete every finding. */}}
{{- $_ := set $definition.metadata "annotations" (dict "helm.sh/resource-policy" "keep") }}
---
{{ toYaml $definition }}
{{- end }}
{{- end }}
{{- end }}
