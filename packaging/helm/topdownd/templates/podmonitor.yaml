{{- if .Values.podMonitor.enabled -}}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
{{ include "topdownd.metadata" (dict "root" . "extra" .Values.podMonitor) }}
spec:
  selector:
    matchLabels: {{- include "topdownd.selector" . | nindent 6 }}
  podMetricsEndpoints:
    - port: metrics
      interval: {{ (include "topdownd.config" . | fromYaml).web.scrape_interval | quote }}
      # namespace, pod and container name the measured workload, not the daemon.
      honorLabels: true
      relabelings:
        - {sourceLabels: [__meta_kubernetes_pod_node_name], targetLabel: instance}
        - {targetLabel: job, replacement: topdownd}
        # Otherwise the host's own series would change with every new pod of the daemon.
        - {action: labeldrop, regex: namespace|pod|container}
      {{- with .Values.podMonitor.endpoint }}{{ toYaml . | nindent 6 }}{{ end }}
{{- end }}
