rule_files: [../rules.yml]

tests:
  - name: outlasts a page, and the death that a cancel then looks like
    input_series:
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '0+60x12'
      - series: 'pt2_job_size{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0", host_name="node0"}'
        values: '1x12'
    alert_rule_test:
      - {eval_time: 10m, alertname: PT2Paged, exp_alerts: []}
      - eval_time: 11m
        alertname: PT2Paged
        exp_alerts:
          - exp_labels: {severity: none, job: train, pt2_job_id: "7", pt2_group: "7"}
            exp_annotations:
              summary: Someone was paged for this run.
              description: 'This only keeps Alertmanager from sending the run''s lesser alerts.'
              runbook: &runbook http://127.0.0.1:3000/d/otel-pt2-runbook?viewPanel=653190
              runbook_url: *runbook
              dashboard_url: http://127.0.0.1:3000/d/otel-pt2-fleet
      - eval_time: 28m
        alertname: PT2Paged
        exp_alerts:
          - exp_labels: {severity: none, job: train, pt2_job_id: "7", pt2_group: "7"}
            exp_annotations:
              summary: Someone was paged for this run.
              description: 'This only keeps Alertmanager from sending the run''s lesser alerts.'
              runbook: *runbook
              runbook_url: *runbook
              dashboard_url: http://127.0.0.1:3000/d/otel-pt2-fleet
      - {eval_time: 33m, alertname: PT2Paged, exp_alerts: []}

  - name: quiet for one death
    input_series:
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '0 60'
      - series: 'pt2_job_size{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0", host_name="node0"}'
        values: '1 1'
    alert_rule_test:
      - {eval_time: 5m, alertname: PT2Paged, exp_alerts: []}
