{{- if .Values.dashboards.enabled -}}
apiVersion: v1
kind: ConfigMap
{{ include "topdownd.metadata" (dict "root" . "suffix" "-dashboards" "extra" .Values.dashboards) }}
data: {{- (.Files.Glob "files/dashboards/*.json").AsConfig | nindent 2 }}
{{- end }}
