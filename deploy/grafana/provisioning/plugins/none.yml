# Nothing to provision, but Grafana logs an error if this folder is missing.
apiVersion: 1
