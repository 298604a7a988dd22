{{- /* Helm never upgrades what is in crds/, so the definitions are templates. */}}
{{- if include "proxywatch.storesFindings" . }}
{{- range $file := list "files/proxyfaults.yaml" "files/nodecoverages.yaml" }}
{{- $definition := $.Files.Get $file | fromYaml }}
{{- /* A second release uses the definitions of the first. */}}
{{- if not (include "proxywatch.isOfOtherRelease" (list $ $definition.metadata.name)) }}
{{- $_ := set $definition.metadata "labels" (include "proxywatch.labels" $ | fromYaml) }}
{{- /* Deleting a definition would delete every finding. */}}
{{- $_ := set $definition.metadata "annotations" (dict "helm.sh/resource-policy" "keep") }}
---
{{ toYaml $definition }}
{{- end }}
{{- end }}
{{- end }}
