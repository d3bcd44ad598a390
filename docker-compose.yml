# Apache Kafka, the service and a steady stream of generated payments: docker compose up --build
name: edgeprint

x-edgeprint: &edgeprint
  build: .
  environment:
    EDGEPRINT_BROKERS: kafka:19092
  depends_on:
    topics:
      condition: service_completed_successfully

services:
  kafka:
    image: apache/kafka:4.4.0
    ports:
      - 127.0.0.1:9092:9092
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: HOST://:9092,INTERNAL://:19092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,INTERNAL://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,INTERNAL:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INTERNAL
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    healthcheck:
      test: /opt/kafka/bin/kafka-topics.sh --bootstrap-server kafka:19092 --list
      interval: 10s
      timeout: 20s
      retries: 12

  topics:
    image: apache/kafka:4.4.0
    depends_on:
      kafka:
        condition: service_healthy
    entrypoint: [sh, -ec]
    command:
      - |
        for topic in edges labels scores alerts; do
          /opt/kafka/bin/kafka-topics.sh --bootstrap-server kafka:19092 \
            --create --if-not-exists --topic "$$topic" --partitions 4
        done

  edgeprint: &service
    <<: *edgeprint
    # Inside a container the port is reached from outside its loopback. The host publishes it on its own loopback only.
    command: run --config /etc/edgeprint/run.toml --out /data/results --listen 0.0.0.0:9464
    ports:
      - 127.0.0.1:9464:9464
    volumes:
      - ./config/run.toml:/etc/edgeprint/run.toml:ro
      - results:/data
    restart: unless-stopped
    stop_grace_period: 1m

  # In place of the one above: docker compose --profile cuda up --build --scale edgeprint=0
  edgeprint-cuda:
    <<: *service
    profiles: [cuda]
    build:
      context: .
      target: cuda
    networks:
      default:
        aliases: [edgeprint]
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: 1
              capabilities: [gpu]

  # The same on three processes: docker compose --profile cluster up --build --scale edgeprint=0
  edgeprint-0:
    <<: *service
    profiles: [cluster]
    environment: &cluster
      EDGEPRINT_BROKERS: kafka:19092
      EDGEPRINT_CLUSTER: edgeprint-0:2101,edgeprint-1:2101,edgeprint-2:2101
      EDGEPRINT_PROCESS: 0
    networks:
      default:
        aliases: [edgeprint]

  edgeprint-1: &follower
    <<: *service
    profiles: [cluster]
    environment:
      <<: *cluster
      EDGEPRINT_PROCESS: 1
    ports: []
    volumes:
      - ./config/run.toml:/etc/edgeprint/run.toml:ro

  edgeprint-2:
    <<: *follower
    environment:
      <<: *cluster
      EDGEPRINT_PROCESS: 2

  traffic:
    <<: *edgeprint
    init: true
    entrypoint: [sh, -ec]
    command:
      - |
        edgeprint generate --plain --events 2000000 --out /tmp/traffic
        edgeprint publish /tmp/traffic/known_labels.parquet --topic labels
        exec edgeprint publish /tmp/traffic/edges.parquet --topic edges --rate 1000

  prometheus:
    image: prom/prometheus:v3.5.0
    ports:
      - 127.0.0.1:9090:9090
    volumes:
      - ./config/prometheus:/etc/prometheus:ro

  grafana:
    image: grafana/grafana:12.1.0
    ports:
      - 127.0.0.1:3000:3000
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
    volumes:
      - ./config/grafana/datasources.yml:/etc/grafana/provisioning/datasources/edgeprint.yml:ro
      - ./config/grafana/dashboards.yml:/etc/grafana/provisioning/dashboards/edgeprint.yml:ro
      - ./config/grafana/dashboard.json:/etc/grafana/dashboards/edgeprint.json:ro

volumes:
  results:
