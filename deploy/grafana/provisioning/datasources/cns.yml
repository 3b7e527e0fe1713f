# Grafana fills in the variables from its environment, where deploy/monitor sets them.
apiVersion: 1
datasources:
  - name: CNS Bridge
    uid: cns-prometheus
    type: prometheus
    access: proxy
    url: $CNS_PROMETHEUS_URL
    isDefault: true
    jsonData:
      timeInterval: $CNS_SCRAPE_INTERVAL
