# For the monitoring profile of docker-compose.yml. Elsewhere, change the targets and the password.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: streamer
    basic_auth:
      username: prometheus
      password_file: /run/secrets/dashboard_password
    static_configs:
      - targets: ["dashboard:8050", "consumer:9100", "worker:9100"]
