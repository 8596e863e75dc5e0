# The stack of `streamer up`, in containers: docker compose up --build
# See docs/local-stack.md. Every published port is on loopback.
name: streamer

x-streamer: &streamer
  build:
    context: .
    dockerfile: ops/Dockerfile
  init: true
  restart: unless-stopped
  stop_grace_period: 30s
  environment:
    STREAMER_DATABASE_URL_FILE: /secrets/database-url
    STREAMER_KAFKA_SERVERS: kafka:19092
    STREAMER_POSITIVE_RATING: ${STREAMER_POSITIVE_RATING:-}
  volumes:
    - secrets:/secrets:ro
  depends_on:
    migrate: { condition: service_completed_successfully }
    topics: { condition: service_completed_successfully }

services:
  # Draws the database's password on the first run, so that there is no default one to forget.
  secrets:
    image: &postgres-image postgres:17
    entrypoint: [sh, -ec]
    command:
      - |
        cd /secrets
        [ -s password ] || head -c 16 /dev/urandom | od -An -tx1 | tr -d ' \n' >password
        echo "postgresql://streamer:$$(cat password)@postgres/streamer" >database-url
    volumes:
      - secrets:/secrets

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
      KAFKA_LOG_CLEANER_DELETE_RETENTION_MS: "3153600000000"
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
        $$create --topic products --partitions 3 --config cleanup.policy=compact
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
    command: [consume]

  worker:
    <<: *streamer
    command: [work]

  dashboard:
    <<: *streamer
    command: [dashboard, --host, 0.0.0.0, --port, "8000"]
    ports:
      - 127.0.0.1:${DASHBOARD_PORT:-8000}:8000
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/healthz')
      interval: 15s
      timeout: 10s

volumes:
  kafka:
  postgres:
  secrets:
