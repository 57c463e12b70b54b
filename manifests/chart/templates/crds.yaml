{{- /* These are not in crds/, because Helm never upgrades what is in that folder. */}}
{{- /* `helm upgrade --reuse-values` from a release without this value leaves it out. */}}
{{- if dig "crds" "install" true .Values.AsMap }}
{{ .Files.Get "files/crds.yaml" }}
{{- end }}
