rule_files: [../rules.yml]

tests:
  - name: fires on a first drop, and clears
    input_series:
      - series: 'pt2_bridge_dropped_total{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0", pt2_bridge_item="span"}'
        values: '40'
      - series: 'pt2_bridge_errors_total{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '0'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '0'
    alert_rule_test:
      - eval_time: 0m
        alertname: PT2BridgeLosingData
        exp_alerts:
          - exp_labels: {severity: info, job: train, pt2_job_id: "7", pt2_group: "7"}
            exp_annotations:
              summary: Compile telemetry is incomplete.
              description: 'train run 7: 40 dropped item(s) or error(s) in one process in the last 15m.'
              runbook: &runbook http://127.0.0.1:3000/d/otel-pt2-runbook?viewPanel=846179
              runbook_url: *runbook
              dashboard_url: http://127.0.0.1:3000/d/otel-pt2-run?var-job=train&var-run=7
      - {eval_time: 16m, alertname: PT2BridgeLosingData, exp_alerts: []}

  - name: fires on a first error, and clears while the job lives
    input_series:
      - series: 'pt2_bridge_dropped_total{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0", pt2_bridge_item="span"}'
        values: '0x30'
      - series: 'pt2_bridge_errors_total{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '1x30'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '0x30'
    alert_rule_test:
      - eval_time: 0m
        alertname: PT2BridgeLosingData
        exp_alerts:
          - exp_labels: {severity: info, job: train, pt2_job_id: "7", pt2_group: "7"}
            exp_annotations:
              summary: Compile telemetry is incomplete.
              description: 'train run 7: 1 dropped item(s) or error(s) in one process in the last 15m.'
              runbook: *runbook
              runbook_url: *runbook
              dashboard_url: http://127.0.0.1:3000/d/otel-pt2-run?var-job=train&var-run=7
      - {eval_time: 16m, alertname: PT2BridgeLosingData, exp_alerts: []}

  - name: quiet for counters that stay at zero
    input_series:
      - series: 'pt2_bridge_dropped_total{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0", pt2_bridge_item="span"}'
        values: '0x5'
      - series: 'pt2_bridge_errors_total{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '0x5'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '0x5'
    alert_rule_test:
      - {eval_time: 5m, alertname: PT2BridgeLosingData, exp_alerts: []}
