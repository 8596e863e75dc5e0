# GF_PATHS_PROVISIONING tells Grafana where this folder is. Its Docker image sets it.
apiVersion: 1
providers:
  - name: Streamer
    type: file
    options:
      path: $GF_PATHS_PROVISIONING/dashboards
