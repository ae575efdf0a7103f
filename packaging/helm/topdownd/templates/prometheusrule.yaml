{{- if .Values.prometheusRule.enabled -}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "topdownd.metadata" (dict "root" . "extra" .Values.prometheusRule) }}
spec:
  groups:
    {{- range $path, $_ := .Files.Glob "files/rules/*" }}
    {{- ($.Files.Get $path | fromYaml).groups | toYaml | nindent 4 }}
    {{- end }}
{{- end }}
