global:
  scrape_interval: 10s
rule_files: [rules.yml]
scrape_configs:
  - job_name: edgeprint
    static_configs:
      - targets: ["edgeprint:9464"]
