# Grafana fills in the variable from its environment, where deploy/monitor sets it.
apiVersion: 1
providers:
  - name: CNS Bridge
    folder: CNS Bridge
    type: file
    options:
      path: $CNS_DASHBOARDS
