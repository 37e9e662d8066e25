# The whole system on one machine. docs/deployment.md says how to start it.
name: shotsift

x-settings: &settings
  SHOTSIFT_KAFKA: kafka:9092
  SHOTSIFT_REDIS: redis://redis:6379
  # Every address of the container. Only loopback ports are published.
  SHOTSIFT_HOST: 0.0.0.0
  SHOTSIFT_TOKEN: ${SHOTSIFT_TOKEN:?set it to at least 16 random characters}
  SHOTSIFT_HTTP_PORT: "8750"
  SHOTSIFT_RECORD_HOURS: ${SHOTSIFT_RECORD_HOURS:-0}
  SHOTSIFT_SPEECH: ${SHOTSIFT_SPEECH:-auto}
  SHOTSIFT_SCREEN_TEXT: ${SHOTSIFT_SCREEN_TEXT:-on}
  SHOTSIFT_LANGUAGE: ${SHOTSIFT_LANGUAGE:-}
  SHOTSIFT_CHANNEL_LANGUAGES: ${SHOTSIFT_CHANNEL_LANGUAGES:-}
  SHOTSIFT_WEBHOOK: ${SHOTSIFT_WEBHOOK:-}
  SHOTSIFT_KEEP_DAYS: ${SHOTSIFT_KEEP_DAYS:-0}
  SHOTSIFT_KEEP_CHANNEL_DAYS: ${SHOTSIFT_KEEP_CHANNEL_DAYS:-}
  SHOTSIFT_NAME_PATTERN: ${SHOTSIFT_NAME_PATTERN:-}
  SHOTSIFT_NAME_ZONE: ${SHOTSIFT_NAME_ZONE:-}
  SHOTSIFT_ALLOW_FOLDERS: ${SHOTSIFT_ALLOW_FOLDERS:-}
  SHOTSIFT_ALLOW_HOSTS: ${SHOTSIFT_ALLOW_HOSTS:-}
  SHOTSIFT_ALLOW_REMOVAL: ${SHOTSIFT_ALLOW_REMOVAL:-}

x-service: &service
  # No shared image name: parallel builds of one name fail on Docker's containerd store.
  # The layers are still built and stored once.
  build:
    context: .
    dockerfile: deploy/Dockerfile
  environment: *settings
  volumes: [data:/data, models:/models]
  depends_on: [kafka, redis]
  restart: unless-stopped
  stop_grace_period: 60s
  cap_drop: [ALL]
  healthcheck:
    test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8750/readyz')"]
    start_period: 10m

services:
  kafka:
    image: apache/kafka:4.3.1
    restart: unless-stopped
    environment:
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    volumes: [kafka:/var/lib/kafka/data]

  redis:
    image: redis:7.4
    restart: unless-stopped
    command: [redis-server, --appendonly, "yes", --maxmemory-policy, noeviction]
    volumes: [redis:/data]

  segmenter:
    <<: *service
    command: [segmenter, --watch, /media, --channel-list, /channels/channels.toml]
    volumes:
      - data:/data
      # The folder, not the file, so that an editor's new copy is seen.
      - ./deploy/channels:/channels:ro
      - ${MEDIA:?set it to a folder of video}:/media:ro

  extractor:
    <<: *service
    command: [extractor, --extract, pictures]

  speech:
    <<: *service
    command: [extractor, --extract, speech]

  screen-text:
    <<: *service
    command: [extractor, --extract, screen-text]

  indexer:
    <<: *service
    command: [indexer]

  query:
    <<: *service
    command: [query]
    ports: ["127.0.0.1:50051:50051", "127.0.0.1:8750:8750"]
    # It plays shots and takes second looks from the files, at the paths that the segmenter saw.
    volumes: &query-volumes
      - data:/data
      - models:/models
      - ${MEDIA:?set it to a folder of video}:/media:ro

  # They take their share of a spread index's shards. Only `query` can have the published ports.
  query-replica:
    <<: *service
    command: [query]
    volumes: *query-volumes
    deploy:
      replicas: ${MORE_QUERY_REPLICAS:-0}

  prometheus:
    image: prom/prometheus:v3.5.0
    profiles: [monitoring]
    restart: unless-stopped
    secrets: [shotsift_token]
    volumes:
      - ./deploy/prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    ports: ["127.0.0.1:9090:9090"]

  grafana:
    image: grafana/grafana:12.1.0
    profiles: [monitoring]
    restart: unless-stopped
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${SHOTSIFT_TOKEN}
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
    volumes:
      - ./deploy/grafana/datasource.yml:/etc/grafana/provisioning/datasources/shotsift.yml:ro
      - ./deploy/grafana/provider.yml:/etc/grafana/provisioning/dashboards/shotsift.yml:ro
      - ./deploy/grafana/dashboard.json:/etc/grafana/dashboards/shotsift.json:ro
    ports: ["127.0.0.1:3000:3000"]

secrets:
  shotsift_token:
    environment: SHOTSIFT_TOKEN

volumes:
  data:
  kafka:
  models:
  prometheus:
  redis:
