global: {scrape_interval: 15s, evaluation_interval: 15s}
rule_files: [rules.yml]
alerting:
  alertmanagers:
    - static_configs: [{targets: ["alertmanager:9093"]}]
scrape_configs:
  - job_name: scorewatch # rules.yml knows the agents by this name
    static_configs: [{targets: ["agent:10550"]}]
