rule_files: [../rules.yml]

tests:
  - name: fires at the third repeated cold start of eight ranks, and clears at a warm one
    input_series:
      - series: 'pt2_startup_cache_seconds{job="serve", pt2_job_id="0", instance="serve-0", pt2_startup_graphs="g1", pt2_startup_environment="e1"}'
        values: '30'
      - series: 'pt2_compile_active_age_seconds{job="serve", pt2_job_id="0", instance="serve-0"}'
        values: '0'
      - series: 'pt2_job_size{job="serve", pt2_job_id="0", instance="serve-0"}'
        values: '8'
      - series: 'pt2_startup_cache_seconds{job="serve", pt2_job_id="1", instance="serve-1", pt2_startup_graphs="g1", pt2_startup_environment="e1"}'
        values: '_x10 30'
      - series: 'pt2_compile_active_age_seconds{job="serve", pt2_job_id="1", instance="serve-1"}'
        values: '_x10 0'
      - series: 'pt2_job_size{job="serve", pt2_job_id="1", instance="serve-1"}'
        values: '_x10 8'
      - series: 'pt2_startup_cache_seconds{job="serve", pt2_job_id="2", instance="serve-2", pt2_startup_graphs="g1", pt2_startup_environment="e1"}'
        values: '_x20 30'
      - series: 'pt2_compile_active_age_seconds{job="serve", pt2_job_id="2", instance="serve-2"}'
        values: '_x20 0'
      - series: 'pt2_job_size{job="serve", pt2_job_id="2", instance="serve-2"}'
        values: '_x20 8'
      - series: 'pt2_startup_cache_seconds{job="serve", pt2_job_id="3", instance="serve-3", pt2_startup_graphs="g1", pt2_startup_environment="e1"}'
        values: '_x30 30'
      - series: 'pt2_compile_active_age_seconds{job="serve", pt2_job_id="3", instance="serve-3"}'
        values: '_x30 0'
      - series: 'pt2_job_size{job="serve", pt2_job_id="3", instance="serve-3"}'
        values: '_x30 8'
      - series: 'pt2_startup_cache_seconds{job="serve", pt2_job_id="4", instance="serve-4", pt2_startup_graphs="g1", pt2_startup_environment="e1"}'
        values: '_x50 0'
      - series: 'pt2_compile_active_age_seconds{job="serve", pt2_job_id="4", instance="serve-4"}'
        values: '_x50 0'
      - series: 'pt2_job_size{job="serve", pt2_job_id="4", instance="serve-4"}'
        values: '_x50 8'
    alert_rule_test:
      - {eval_time: 29m, alertname: PT2AlwaysCold, exp_alerts: []}
      - eval_time: 49m
        alertname: PT2AlwaysCold
        exp_alerts:
          - exp_labels: {severity: info, job: serve}
            exp_annotations:
              summary: A job never starts warm.
              description: serve had no warm start within 7d. A shared cache would have saved 720 accelerator-seconds.
              runbook: &runbook http://127.0.0.1:3000/d/otel-pt2-runbook?viewPanel=58457
              runbook_url: *runbook
              dashboard_url: http://127.0.0.1:3000/d/otel-pt2-cost
      - {eval_time: 50m, alertname: PT2AlwaysCold, exp_alerts: []}

  - name: quiet for replicas that start together and run on
    input_series:
      - series: 'pt2_startup_cache_seconds{job="serve", pt2_job_id="0", instance="serve-0", pt2_startup_graphs="g1", pt2_startup_environment="e1"}'
        values: '300x90'
      - series: 'pt2_compile_active_age_seconds{job="serve", pt2_job_id="0", instance="serve-0"}'
        values: '0x90'
      - series: 'pt2_startup_cache_seconds{job="serve", pt2_job_id="1", instance="serve-1", pt2_startup_graphs="g1", pt2_startup_environment="e1"}'
        values: '_x1 300x90'
      - series: 'pt2_compile_active_age_seconds{job="serve", pt2_job_id="1", instance="serve-1"}'
        values: '_x1 0x90'
      - series: 'pt2_startup_cache_seconds{job="serve", pt2_job_id="2", instance="serve-2", pt2_startup_graphs="g1", pt2_startup_environment="e1"}'
        values: '_x2 300x90'
      - series: 'pt2_compile_active_age_seconds{job="serve", pt2_job_id="2", instance="serve-2"}'
        values: '_x2 0x90'
      - series: 'pt2_startup_cache_seconds{job="serve", pt2_job_id="3", instance="serve-3", pt2_startup_graphs="g1", pt2_startup_environment="e1"}'
        values: '_x3 300x90'
      - series: 'pt2_compile_active_age_seconds{job="serve", pt2_job_id="3", instance="serve-3"}'
        values: '_x3 0x90'
    alert_rule_test:
      - {eval_time: 90m, alertname: PT2AlwaysCold, exp_alerts: []}

  - name: quiet when each start has other graphs or another environment
    input_series:
      - series: 'pt2_startup_cache_seconds{job="serve", pt2_job_id="0", instance="serve-0", pt2_startup_graphs="g1", pt2_startup_environment="e1"}'
        values: '300'
      - series: 'pt2_compile_active_age_seconds{job="serve", pt2_job_id="0", instance="serve-0"}'
        values: '0'
      - series: 'pt2_startup_cache_seconds{job="serve", pt2_job_id="1", instance="serve-1", pt2_startup_graphs="g1", pt2_startup_environment="e2"}'
        values: '_x10 300'
      - series: 'pt2_compile_active_age_seconds{job="serve", pt2_job_id="1", instance="serve-1"}'
        values: '_x10 0'
      - series: 'pt2_startup_cache_seconds{job="serve", pt2_job_id="2", instance="serve-2", pt2_startup_graphs="g1", pt2_startup_environment="e3"}'
        values: '_x20 300'
      - series: 'pt2_compile_active_age_seconds{job="serve", pt2_job_id="2", instance="serve-2"}'
        values: '_x20 0'
      - series: 'pt2_startup_cache_seconds{job="serve", pt2_job_id="3", instance="serve-3", pt2_startup_graphs="g2", pt2_startup_environment="e1"}'
        values: '_x30 300'
      - series: 'pt2_compile_active_age_seconds{job="serve", pt2_job_id="3", instance="serve-3"}'
        values: '_x30 0'
    alert_rule_test:
      - {eval_time: 35m, alertname: PT2AlwaysCold, exp_alerts: []}
    promql_expr_test:
      - expr: sum by (miss) (last_over_time(instance:pt2_cold_seconds:max[1h]))
        eval_time: 35m
        exp_samples:
          - {labels: '{miss="first"}', value: 600}
          - {labels: '{miss="changed_environment"}', value: 600}

  - name: quiet while it costs little
    input_series:
      - series: 'pt2_startup_cache_seconds{job="serve", pt2_job_id="0", instance="serve-0", pt2_startup_graphs="g1", pt2_startup_environment="e1"}'
        values: '30'
      - series: 'pt2_compile_active_age_seconds{job="serve", pt2_job_id="0", instance="serve-0"}'
        values: '0'
      - series: 'pt2_startup_cache_seconds{job="serve", pt2_job_id="1", instance="serve-1", pt2_startup_graphs="g1", pt2_startup_environment="e1"}'
        values: '_x10 30'
      - series: 'pt2_compile_active_age_seconds{job="serve", pt2_job_id="1", instance="serve-1"}'
        values: '_x10 0'
      - series: 'pt2_startup_cache_seconds{job="serve", pt2_job_id="2", instance="serve-2", pt2_startup_graphs="g1", pt2_startup_environment="e1"}'
        values: '_x20 30'
      - series: 'pt2_compile_active_age_seconds{job="serve", pt2_job_id="2", instance="serve-2"}'
        values: '_x20 0'
      - series: 'pt2_startup_cache_seconds{job="serve", pt2_job_id="3", instance="serve-3", pt2_startup_graphs="g1", pt2_startup_environment="e1"}'
        values: '_x30 30'
      - series: 'pt2_compile_active_age_seconds{job="serve", pt2_job_id="3", instance="serve-3"}'
        values: '_x30 0'
    alert_rule_test:
      - {eval_time: 35m, alertname: PT2AlwaysCold, exp_alerts: []}
