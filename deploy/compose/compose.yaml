# Kafka, two workers and Prometheus on one machine. Every port is published on loopback only.
name: liftstream

x-confined: &confined
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-worker: &worker
  <<: *confined
  build:
    context: ../..
    dockerfile: deploy/Dockerfile
  environment:
    LIFTSTREAM_TOKEN: ${LIFTSTREAM_TOKEN:?export one, such as from openssl rand -hex 32}
  depends_on:
    topics:
      condition: service_completed_successfully
  init: true
  read_only: true
  tmpfs: [/tmp]
  restart: unless-stopped
  stop_grace_period: 60s
  healthcheck:
    test:
      - CMD
      - python
      - -c
      - from urllib.request import urlopen; urlopen("http://127.0.0.1:8080/readyz")
    interval: 10s
    timeout: 5s
    start_period: 2m

services:
  kafka:
    <<: *confined
    image: apache/kafka:4.4.0
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: HOST://:9092,INSIDE://:19092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,INSIDE://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,INSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      # These default to several brokers, and then no transaction could begin.
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    restart: unless-stopped
    stop_grace_period: 60s
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:19092", --list]
      interval: 15s
      timeout: 15s
      start_period: 2m

  # A worker makes its own topics, but refuses to start without its inputs.
  topics:
    <<: *confined
    image: apache/kafka:4.4.0
    environment:
      TOPICS: assignments outcomes
    entrypoint: [sh, -ec]
    command:
      - >-
        for topic in $$TOPICS; do
        /opt/kafka/bin/kafka-topics.sh --bootstrap-server kafka:19092
        --create --if-not-exists --partitions 4 --topic "$$topic";
        done
    depends_on:
      kafka:
        condition: service_healthy

  worker-1:
    <<: *worker
    ports: ["127.0.0.1:8080:8080"]
    volumes:
      - ./liftstream.toml:/etc/liftstream/liftstream.toml:ro
      - worker-1:/var/lib/liftstream

  worker-2:
    <<: *worker
    ports: ["127.0.0.1:8081:8080"]
    volumes:
      - ./liftstream.toml:/etc/liftstream/liftstream.toml:ro
      - worker-2:/var/lib/liftstream

  prometheus:
    <<: *confined
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ../prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    restart: unless-stopped

volumes:
  kafka:
  worker-1:
  worker-2:
  prometheus:
