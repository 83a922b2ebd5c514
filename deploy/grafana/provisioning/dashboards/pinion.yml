apiVersion: 1
providers:
  - {name: Pinion, type: file, options: {path: /etc/grafana/dashboards}}
