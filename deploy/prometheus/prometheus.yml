global:
  scrape_interval: 30s
  evaluation_interval: 30s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: pinion
    # A pool's name resolves to each of its workers.
    dns_sd_configs:
      - {names: [plan, apply], type: A, port: 8081}
    relabel_configs:
      - {source_labels: [__meta_dns_name], target_label: pool}
