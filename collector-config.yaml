# OTLP in; traces out to Jaeger or Tempo, metrics out to Prometheus.
# For the contrib Collector, 0.144 or newer. docs/backends.md lists the variables.

receivers:
  otlp:
    protocols:
      grpc:
        endpoint: ${env:COLLECTOR_HOST:-127.0.0.1}:${env:COLLECTOR_GRPC_PORT:-4317}
      http:
        endpoint: ${env:COLLECTOR_HOST:-127.0.0.1}:${env:COLLECTOR_HTTP_PORT:-4318}

processors:
  memory_limiter:
    check_interval: 1s
    limit_mib: ${env:COLLECTOR_MEMORY_MIB:-2048}

exporters:
  otlp_http/traces:
    endpoint: ${env:TRACES_URL:-http://127.0.0.1:14318}
    timeout: 30s
    retry_on_failure: &retry
      initial_interval: 1s
      max_interval: 30s
      max_elapsed_time: 15m
    sending_queue:
      # All ranks of a job compile at once, so the queue has to hold a burst. When it is full the
      # sender gets a retryable error.
      sizer: bytes
      queue_size: ${env:COLLECTOR_QUEUE_BYTES:-268435456}
      batch:
        sizer: bytes
        flush_timeout: 1s
        min_size: 1048576
        max_size: 3145728 # below the 4 MiB that gRPC hops inside a backend allow

  # Pushed, not scraped: a scrape sees only the latest point, which loses exemplars.
  otlp_http/metrics:
    endpoint: ${env:METRICS_URL:-http://127.0.0.1:9090/api/v1/otlp}
    timeout: 30s
    retry_on_failure: *retry
    sending_queue:
      # Not batched: Prometheus refuses a whole request for one sample that is too old, so one
      # sender with a wrong clock would take others' data with it.
      sizer: bytes
      queue_size: ${env:COLLECTOR_QUEUE_BYTES:-268435456}

extensions:
  health_check:
    endpoint: ${env:COLLECTOR_HOST:-127.0.0.1}:${env:COLLECTOR_HEALTH_PORT:-13133}

service:
  extensions: [health_check]
  pipelines:
    traces:
      receivers: [otlp]
      processors: [memory_limiter]
      exporters: [otlp_http/traces]
    metrics:
      receivers: [otlp]
      processors: [memory_limiter]
      exporters: [otlp_http/metrics]
  telemetry:
    metrics:
      readers:
        - pull:
            exporter:
              prometheus:
                host: ${env:COLLECTOR_HOST:-127.0.0.1}
                port: ${env:COLLECTOR_TELEMETRY_PORT:-8888}
