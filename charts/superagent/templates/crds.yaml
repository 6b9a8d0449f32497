{{- /* Helm never upgrades what is in a chart's crds/ folder, so these are templates. */}}
{{- if .Values.crds.install }}
{{- range $path, $_ := .Files.Glob "crd-sources/*.yaml" }}
---
{{ $.Files.Get $path }}
{{- end }}
{{- end }}
