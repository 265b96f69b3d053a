global:
  scrape_interval: 5s
  evaluation_interval: 15s
rule_files: [/tmp/rules.yaml]
scrape_configs:
  - job_name: rulestream
    static_configs:
      - targets: ["worker-1:9464", "worker-2:9464"]
        labels: {namespace: compose}
