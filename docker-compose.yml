# A trial on one machine: `docker compose up`. The page is at http://localhost:8080 (its key is "demo"),
# and the dashboard at http://localhost:3000. See docs/deploying.md.
name: rulestream

x-rulestream: &rulestream
  build: .
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: on-failure
  depends_on:
    kafka: {condition: service_healthy}

x-worker: &worker
  <<: *rulestream
  command: [worker]
  environment:
    RULESTREAM_BROKER: kafka:19092
    RULESTREAM_API_KEY: ${RULESTREAM_API_KEY:-demo}
  stop_grace_period: 30s
  healthcheck:
    test: [CMD, python, -c, "import urllib.request as u; u.urlopen('http://127.0.0.1:9464/readyz')"]
    interval: 10s
    timeout: 5s
    retries: 6
    start_period: 1m

services:
  kafka:
    image: apache/kafka:4.1.0
    env_file: k8s/components/kafka/kafka.env
    environment:
      KAFKA_LISTENERS: PLAINTEXT://:19092,HOST://:9092,CONTROLLER://127.0.0.1:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: PLAINTEXT:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      test: [CMD, bash, -c, "</dev/tcp/127.0.0.1/19092"]
      interval: 3s
      retries: 40

  worker-1:
    <<: *worker
    ports: ["127.0.0.1:8080:8080"]
    volumes: ["worker-1:/data"]

  worker-2:
    <<: *worker
    ports: ["127.0.0.1:8081:8080"]
    volumes: ["worker-2:/data"]

  traffic:
    <<: *rulestream
    command: [demo, --broker, "kafka:19092"]

  prometheus:
    image: prom/prometheus:v3.5.0
    # The alerts are kept as a PrometheusRule, and what follows its `spec:` is a rule file.
    entrypoint: [sh, -c]
    command:
      - >-
        sed '1,/^spec:/d' /etc/prometheus/alerts.yaml > /tmp/rules.yaml &&
        exec prometheus --config.file=/etc/prometheus/prometheus.yml --storage.tsdb.path=/prometheus
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./docker/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./k8s/components/monitoring/alerts.yaml:/etc/prometheus/alerts.yaml:ro
      - prometheus:/prometheus

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/rulestream.json
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./docker/grafana-datasource.yml:/etc/grafana/provisioning/datasources/prometheus.yml:ro
      - ./k8s/components/monitoring/dashboard.json:/etc/grafana/rulestream.json:ro

volumes:
  kafka:
  worker-1:
  worker-2:
  prometheus:
