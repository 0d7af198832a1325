rule_files: [../rules.yml]

tests:
  - name: fires on a job's only sample, and clears
    input_series:
      - series: 'pt2_recompile_limit_hits_total{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '1'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '0'
    alert_rule_test:
      - eval_time: 0m
        alertname: PT2RecompileLimitHit
        exp_alerts:
          - exp_labels: {severity: warning, job: train, pt2_job_id: "7", pt2_group: "7"}
            exp_annotations:
              summary: A function reached the recompile limit.
              description: 'train run 7 rank 0: 1 limit hit(s) in the last 15m. New inputs are no longer compiled.'
              runbook: &runbook http://127.0.0.1:3000/d/otel-pt2-runbook?viewPanel=675495
              runbook_url: *runbook
              dashboard_url: http://127.0.0.1:3000/d/otel-pt2-run?var-job=train&var-run=7
      - {eval_time: 16m, alertname: PT2RecompileLimitHit, exp_alerts: []}

  - name: quiet for a counter that stays at zero
    input_series:
      - series: 'pt2_recompile_limit_hits_total{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '0x20'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '0x20'
    alert_rule_test:
      - {eval_time: 0m, alertname: PT2RecompileLimitHit, exp_alerts: []}
      - {eval_time: 20m, alertname: PT2RecompileLimitHit, exp_alerts: []}
