# Tempo 2 in one process on local disk, for compose.yaml.

server:
  http_listen_port: 3200

distributor:
  max_attribute_bytes: 16384 # the default of 2048 cuts a stall's stack short
  receivers:
    otlp:
      protocols:
        grpc:
          endpoint: 0.0.0.0:4317
        http:
          endpoint: 0.0.0.0:4318

query_frontend:
  search:
    # A block is cut after 30m and polled for every 5m. With the default of 30m, a run that lies in
    # between is missing from a search.
    query_ingesters_until: 1h

compactor:
  compaction:
    block_retention: 2160h # 90 days, as Prometheus: the cost dashboard links to runs of any age

storage:
  trace:
    backend: local
    local:
      path: /var/tempo/blocks
    wal:
      path: /var/tempo/wal
      # A root arrives when its compile ends, up to an hour after its start time.
      ingestion_time_range_slack: 1h

usage_report:
  reporting_enabled: false
