# The stack of `streamer up`, in containers: docker compose up --build
# See docs/docker.md. Every published port is on loopback.
name: streamer

x-streamer: &streamer
  build:
    context: .
    dockerfile: ops/Dockerfile
  init: true
  restart: unless-stopped
  stop_grace_period: 30s
  environment: &settings
    STREAMER_DATABASE_URL_FILE: /secrets/database-url
    STREAMER_KAFKA_SERVERS: kafka:19092
    STREAMER_DASHBOARD_PASSWORD_FILE: /dashboard-secret/dashboard_password
    STREAMER_METRICS_HOST: 0.0.0.0
    STREAMER_POSITIVE_RATING: ${STREAMER_POSITIVE_RATING:-}
  volumes:
    - secrets:/secrets:ro
    - dashboard-secret:/dashboard-secret:ro
  depends_on:
    migrate: { condition: service_completed_successfully }
    topics: { condition: service_completed_successfully }

services:
  # Draws the passwords on the first run, so that there is no default one to forget.
  secrets:
    image: &postgres-image postgres:17
    entrypoint: [sh, -ec]
    command:
      - |
        for file in /secrets/password /dashboard-secret/dashboard_password /grafana-secret/reader; do
          [ -s $$file ] || head -c 16 /dev/urandom | od -An -tx1 | tr -d ' \n' >$$file
        done
        echo "postgresql://streamer:$$(cat /secrets/password)@postgres/streamer" >/secrets/database-url
    volumes:
      - secrets:/secrets
      - dashboard-secret:/dashboard-secret
      - grafana-secret:/grafana-secret

  postgres:
    image: *postgres-image
    command: >-
      postgres -c shared_buffers=1GB -c max_wal_size=4GB -c checkpoint_timeout=15min
      -c wal_buffers=64MB -c work_mem=64MB -c random_page_cost=1.1 -c jit=off
    restart: unless-stopped
    shm_size: 512mb
    stop_grace_period: 2m
    environment:
      POSTGRES_USER: streamer
      POSTGRES_PASSWORD_FILE: /secrets/password
    ports:
      - 127.0.0.1:${POSTGRES_PORT:-5432}:5432
    networks: [default, dask]
    volumes:
      - postgres:/var/lib/postgresql/data
      - secrets:/secrets:ro
    healthcheck:
      # Over TCP: the image's first run has a temporary server on the socket alone.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=streamer]
      interval: 5s
      retries: 24
    depends_on:
      secrets: { condition: service_completed_successfully }

  kafka:
    image: &kafka-image apache/kafka:4.4.0
    restart: unless-stopped
    stop_grace_period: 1m
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: HOST://:9092,DOCKER://:19092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:${KAFKA_PORT:-9092},DOCKER://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,DOCKER:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: DOCKER
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_SHARE_COORDINATOR_STATE_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_SHARE_COORDINATOR_STATE_TOPIC_MIN_ISR: 1
      KAFKA_LOG_RETENTION_MS: -1
      KAFKA_MESSAGE_MAX_BYTES: 8388608
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
    ports:
      - 127.0.0.1:${KAFKA_PORT:-9092}:9092
    volumes:
      - kafka:/var/lib/kafka/data
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-cluster.sh, cluster-id, --bootstrap-server, "kafka:19092"]
      interval: 15s
      timeout: 30s
      retries: 12

  topics:
    image: *kafka-image
    entrypoint: [sh, -ec]
    command:
      - |
        create="/opt/kafka/bin/kafka-topics.sh --bootstrap-server kafka:19092 --create --if-not-exists"
        $$create --topic interactions --partitions 6
        $$create --topic products --partitions 3
        # A compacted topic refuses products with no key, and release 0.1.0 made one.
        /opt/kafka/bin/kafka-configs.sh --bootstrap-server kafka:19092 --alter \
          --entity-type topics --entity-name products --add-config cleanup.policy=delete
    depends_on:
      kafka: { condition: service_healthy }

  migrate:
    <<: *streamer
    command: [migrate]
    restart: "no"
    depends_on:
      postgres: { condition: service_healthy }

  consumer:
    <<: *streamer
    command: [consume, --metrics-port, "9100"]
    healthcheck: &process-health
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:9100/healthz')"]
      interval: 15s
      timeout: 10s

  worker:
    <<: *streamer
    command: [work, --metrics-port, "9100"]
    environment:
      <<: *settings
      STREAMER_DASK_SCHEDULER: ${STREAMER_DASK_SCHEDULER:-}
    networks: [default, dask]
    healthcheck: *process-health

  dashboard:
    <<: *streamer
    command: [dashboard, --host, 0.0.0.0]
    ports:
      - 127.0.0.1:${DASHBOARD_PORT:-8050}:8050
    healthcheck:
      <<: *process-health
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8050/readyz')"]

  # To fit on Dask:
  #   STREAMER_DASK_SCHEDULER=tcp://dask-scheduler:8786 docker compose --profile dask up
  # Whoever reaches a scheduler can run code on its workers, so they have a network of their own.

  dask-scheduler:
    <<: *streamer
    profiles: [dask]
    entrypoint: [dask, scheduler, --no-dashboard, --dashboard-address, "127.0.0.1:8787"]
    environment: {}
    volumes: []
    networks: [dask]
    depends_on: []

  dask-worker:
    <<: *streamer
    profiles: [dask]
    entrypoint: [dask, worker, "tcp://dask-scheduler:8786", --no-dashboard]
    environment:
      STREAMER_DATABASE_URL_FILE: /secrets/database-url
    volumes:
      - secrets:/secrets:ro
    networks: [dask]
    depends_on:
      dask-scheduler: { condition: service_started }
      migrate: { condition: service_completed_successfully }

  # The rest runs with: docker compose --profile monitoring up

  prometheus:
    profiles: [monitoring]
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    ports:
      - 127.0.0.1:${PROMETHEUS_PORT:-9090}:9090
    volumes:
      - ./ops/prometheus:/etc/prometheus:ro
      - dashboard-secret:/run/secrets:ro
      - prometheus:/prometheus
    healthcheck:
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:9090/-/healthy"]
    depends_on:
      secrets: { condition: service_completed_successfully }

  grafana-role:
    profiles: [monitoring]
    image: *postgres-image
    entrypoint: [sh, -ec]
    command:
      - |
        PGPASSWORD=$$(cat /secrets/password) psql -h postgres -U streamer -v ON_ERROR_STOP=1 <<SQL
        SELECT 'CREATE ROLE grafana LOGIN' WHERE to_regrole('grafana') IS NULL \gexec
        ALTER ROLE grafana PASSWORD '$$(cat /grafana-secret/reader)';
        SQL
    volumes:
      - secrets:/secrets:ro
      - grafana-secret:/grafana-secret:ro
    depends_on:
      postgres: { condition: service_healthy }

  grafana-grant:
    <<: *streamer
    profiles: [monitoring]
    command: [grant, grafana]
    restart: "no"
    depends_on:
      migrate: { condition: service_completed_successfully }
      grafana-role: { condition: service_completed_successfully }

  grafana:
    profiles: [monitoring]
    image: grafana/grafana:12.1.0
    restart: unless-stopped
    entrypoint: [sh, -ec, "READER_PASSWORD=$$(cat /grafana-secret/reader) exec /run.sh"]
    environment:
      GF_SECURITY_ADMIN_PASSWORD__FILE: /dashboard-secret/dashboard_password
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
      READER_HOST: postgres:5432
      READER_DATABASE: streamer
      READER_USER: grafana
      READER_SSLMODE: disable
    ports:
      - 127.0.0.1:${GRAFANA_PORT:-3000}:3000
    volumes:
      - ./ops/grafana:/etc/grafana/provisioning:ro
      - dashboard-secret:/dashboard-secret:ro
      - grafana-secret:/grafana-secret:ro
      - grafana:/var/lib/grafana
    healthcheck:
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:3000/api/health"]
    depends_on:
      grafana-grant: { condition: service_completed_successfully }

networks:
  dask: { internal: true }

volumes:
  kafka:
  postgres:
  prometheus:
  grafana:
  # Apart, so that Prometheus and Grafana never see the database owner's password.
  secrets:
  dashboard-secret:
  grafana-secret:
