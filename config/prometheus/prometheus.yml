# A Prometheus for hosts that run topdownd with config/fleet.yaml; see docs/fleet.md.
rule_files:
  - rules.yml
  - alerts.yml

scrape_configs:
  - job_name: topdownd
    # The same as the daemons' web.scrape_interval.
    scrape_interval: 30s
    # namespace, pod and container must be the workload's, and not those of the daemon's own pod.
    honor_labels: true
    static_configs:
      - targets:
          - localhost:10460
    # Name hosts without the port.
    relabel_configs:
      - source_labels: [__address__]
        regex: (.+):\d+
        target_label: instance
