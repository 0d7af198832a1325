# docker compose -f deploy/compose.yaml up -d
# Ports are published on loopback. OTLP_BIND=0.0.0.0 lets other machines send telemetry.
name: otel-pt2

services:
  collector:
    image: otel/opentelemetry-collector-contrib:0.165.0
    command: [--config=/etc/otel-pt2/collector.yaml, --config=/etc/otel-pt2/also-jaeger.yaml]
    environment:
      COLLECTOR_HOST: 0.0.0.0
      TRACES_URL: http://tempo:4318
      JAEGER_URL: http://jaeger:14318
      METRICS_URL: http://prometheus:9090/api/v1/otlp
    volumes:
      - ../collector-config.yaml:/etc/otel-pt2/collector.yaml:ro
      - ./collector/also-jaeger.yaml:/etc/otel-pt2/also-jaeger.yaml:ro
    ports:
      - ${OTLP_BIND:-127.0.0.1}:4317:4317
      - ${OTLP_BIND:-127.0.0.1}:4318:4318
    depends_on: [tempo, jaeger, prometheus]

  tempo:
    image: grafana/tempo:2.10.8
    command: [-config.file=/etc/otel-pt2/tempo.yaml]
    volumes:
      - ./tempo.yaml:/etc/otel-pt2/tempo.yaml:ro
      - tempo:/var/tempo
    ports:
      - 127.0.0.1:3200:3200

  jaeger:
    image: jaegertracing/jaeger:2.12.0
    command: [--config=/etc/otel-pt2/jaeger.yaml]
    environment:
      JAEGER_HOST: 0.0.0.0
      OTEL_TRACES_SAMPLER: always_off # else Jaeger traces its own queries
    volumes:
      - ./jaeger.yaml:/etc/otel-pt2/jaeger.yaml:ro
    ports:
      - 127.0.0.1:16686:16686

  prometheus:
    image: prom/prometheus:v3.16.0
    command:
      - --config.file=/etc/otel-pt2/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --storage.tsdb.retention.time=90d # the cost dashboard shows weeks
      - --web.enable-otlp-receiver
      - --enable-feature=exemplar-storage
    volumes:
      - ./prometheus:/etc/otel-pt2:ro
      - prometheus:/prometheus
    ports:
      - 127.0.0.1:9090:9090
      - 127.0.0.1:9093:9093

  alertmanager:
    image: prom/alertmanager:v0.35.0
    command: [--config.file=/etc/otel-pt2/alertmanager.yml, --cluster.listen-address=]
    network_mode: service:prometheus # so that the address in prometheus.yml holds here too
    volumes:
      - ./prometheus:/etc/otel-pt2:ro

  grafana:
    image: grafana/grafana:12.4.2
    environment:
      # Dashboards need no login. Links to traces lead to Explore, which does: admin, admin.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer # the only role that Grafana still supports here
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
    volumes:
      - ./grafana/provisioning/datasources:/etc/grafana/provisioning/datasources:ro
      - ./grafana/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ./grafana/dashboards:/etc/otel-pt2/dashboards:ro
    ports:
      - 127.0.0.1:3000:3000
    depends_on: [tempo, prometheus]

volumes:
  tempo:
  prometheus:
