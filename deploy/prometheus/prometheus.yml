# Start with --web.enable-otlp-receiver --enable-feature=exemplar-storage.
# Metrics are pushed, so there is nothing to scrape.

rule_files:
  - rules.yml

alerting:
  alertmanagers:
    - static_configs:
        - targets: [127.0.0.1:9093]

storage:
  tsdb:
    # Retries and parallel senders deliver out of order. Longer than the Collector retries.
    out_of_order_time_window: 30m
