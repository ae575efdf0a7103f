rule_files: [rules.yml, alerts.yml]
scrape_configs:
  - job_name: topdownd
    scrape_interval: 30s  # as in config/fleet.yaml
    honor_labels: true
    static_configs:
      - targets: ["topdownd:10460"]
