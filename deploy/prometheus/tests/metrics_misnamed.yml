rule_files: [../rules.yml]

tests:
  - name: fires without the unit, as on Mimir's defaults, and clears
    input_series:
      - series: 'pt2_compile_active_age{job="train"}'
        values: '0x5'
    alert_rule_test:
      - eval_time: 1m
        alertname: PT2MetricsMisnamed
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Compile metrics arrive under names that the rules cannot see.
              description: 'No alert or dashboard covers those jobs. Have the backend add units and _total to OTLP''s names, and turn their dots into underscores.'
              runbook: &runbook http://127.0.0.1:3000/d/otel-pt2-runbook?viewPanel=369950
              runbook_url: *runbook
              dashboard_url: http://127.0.0.1:3000/d/otel-pt2-fleet
      - {eval_time: 21m, alertname: PT2MetricsMisnamed, exp_alerts: []}

  - name: fires with the dots kept
    input_series:
      - series: '{"pt2.compile.active_age_seconds", job="train"}'
        values: '0x5'
    alert_rule_test:
      - eval_time: 1m
        alertname: PT2MetricsMisnamed
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Compile metrics arrive under names that the rules cannot see.
              description: 'No alert or dashboard covers those jobs. Have the backend add units and _total to OTLP''s names, and turn their dots into underscores.'
              runbook: *runbook
              runbook_url: *runbook
              dashboard_url: http://127.0.0.1:3000/d/otel-pt2-fleet

  - name: quiet for the right names
    input_series:
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '0x5'
      - series: 'pt2_job_size{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0", host_name="node0", pt2_job_next_rank="1"}'
        values: '2x5'
    alert_rule_test:
      - {eval_time: 1m, alertname: PT2MetricsMisnamed, exp_alerts: []}
