rule_files: [../rules.yml]

tests:
  - name: fires on a job's only sample, names the rank, and clears
    input_series:
      - series: 'pt2_compile_duration_seconds_count{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0", pt2_compile_kind="forward", pt2_compile_outcome="ok"}'
        values: '1'
      - series: 'pt2_compile_duration_seconds_bucket{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0", le="300"}'
        values: '1'
      - series: 'pt2_compile_duration_seconds_count{job="train", pt2_job_id="7", pt2_rank="3", instance="r7-3", pt2_compile_kind="forward", pt2_compile_outcome="ok"}'
        values: '1'
      - series: 'pt2_compile_duration_seconds_bucket{job="train", pt2_job_id="7", pt2_rank="3", instance="r7-3", le="300"}'
        values: '0'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '0'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="3", instance="r7-3"}'
        values: '0'
    alert_rule_test:
      - eval_time: 0m
        alertname: PT2CompileSlow
        exp_alerts:
          - exp_labels: {severity: info, job: train, pt2_job_id: "7", pt2_group: "7"}
            exp_annotations:
              summary: A compile was slow.
              description: 'train run 7 rank 3: 1 compile(s) over 300 s in the last 15m.'
              runbook: &runbook http://127.0.0.1:3000/d/otel-pt2-runbook?viewPanel=68227
              runbook_url: *runbook
              dashboard_url: http://127.0.0.1:3000/d/otel-pt2-run?var-job=train&var-run=7
      - {eval_time: 16m, alertname: PT2CompileSlow, exp_alerts: []}

  - name: fires where the bound is written 300.0, and clears while the job lives
    input_series:
      - series: 'pt2_compile_duration_seconds_count{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0", pt2_compile_kind="forward", pt2_compile_outcome="ok"}'
        values: '1x30'
      - series: 'pt2_compile_duration_seconds_bucket{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0", le="300.0"}'
        values: '0x30'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '0x30'
    alert_rule_test:
      - eval_time: 1m
        alertname: PT2CompileSlow
        exp_alerts:
          - exp_labels: {severity: info, job: train, pt2_job_id: "7", pt2_group: "7"}
            exp_annotations:
              summary: A compile was slow.
              description: 'train run 7 rank 0: 1 compile(s) over 300 s in the last 15m.'
              runbook: *runbook
              runbook_url: *runbook
              dashboard_url: http://127.0.0.1:3000/d/otel-pt2-run?var-job=train&var-run=7
      - {eval_time: 16m, alertname: PT2CompileSlow, exp_alerts: []}

  - name: quiet for a long phase of the user's own
    input_series:
      - series: 'pt2_compile_duration_seconds_count{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0", pt2_compile_kind="other", pt2_compile_outcome="ok"}'
        values: '1'
      - series: 'pt2_compile_duration_seconds_bucket{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0", pt2_compile_kind="other", le="300"}'
        values: '0'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '0'
    alert_rule_test:
      - {eval_time: 0m, alertname: PT2CompileSlow, exp_alerts: []}

  - name: quiet for compiles between the bound below and the threshold
    input_series:
      - series: 'pt2_compile_duration_seconds_count{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0", pt2_compile_kind="forward", pt2_compile_outcome="ok"}'
        values: '1+1x5'
      - series: 'pt2_compile_duration_seconds_bucket{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0", le="300"}'
        values: '1+1x5'
      - series: 'pt2_compile_duration_seconds_bucket{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0", le="120"}'
        values: '0x5'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '0x5'
    alert_rule_test:
      - {eval_time: 5m, alertname: PT2CompileSlow, exp_alerts: []}
