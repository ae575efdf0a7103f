# Leave this file out if Grafana already has your Prometheus: the dashboards offer every one.
apiVersion: 1
datasources:
  - name: Prometheus for topdownd
    uid: topdownd-prometheus
    type: prometheus
    access: proxy
    url: ${PROMETHEUS_URL}
    jsonData:
      timeInterval: 30s
