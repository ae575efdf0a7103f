apiVersion: v1
kind: ConfigMap
{{ include "topdownd.metadata" (dict "root" .) }}
data:
  topdownd.yaml: |
    {{- include "topdownd.config" . | nindent 4 }}
