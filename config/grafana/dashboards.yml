apiVersion: 1
providers:
  - name: Edgeprint
    options:
      path: /etc/grafana/dashboards
