apiVersion: 1
providers:
  - name: shotsift
    type: file
    options:
      path: /etc/grafana/dashboards
