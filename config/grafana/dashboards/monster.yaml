apiVersion: 1
providers:
  - name: monster
    folder: monster
    type: file
    options:
      path: /etc/grafana/provisioning/dashboards/monster
