rule_files: [../rules.yml]

tests:
  - name: fires for 240 s against 1 s on two ranks, and clears
    input_series:
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '0x30'
      - series: 'pt2_compile_duration_seconds_count{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0", pt2_compile_kind="forward"}'
        values: '1x30'
      - series: 'pt2_compile_duration_seconds_sum{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0", pt2_compile_kind="forward"}'
        values: '1x30'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="1", instance="r7-1"}'
        values: '0x30'
      - series: 'pt2_compile_duration_seconds_count{job="train", pt2_job_id="7", pt2_rank="1", instance="r7-1", pt2_compile_kind="forward"}'
        values: '1x30'
      - series: 'pt2_compile_duration_seconds_sum{job="train", pt2_job_id="7", pt2_rank="1", instance="r7-1", pt2_compile_kind="forward"}'
        values: '240x30'
    alert_rule_test:
      - {eval_time: 4m, alertname: PT2RankSlow, exp_alerts: []}
      - eval_time: 5m
        alertname: PT2RankSlow
        exp_alerts:
          - exp_labels: {severity: warning, job: train, pt2_job_id: "7", pt2_group: "7"}
            exp_annotations:
              summary: A rank compiles for much longer than the others.
              description: 'train run 7 rank 1: 4m 0s of compiling, while the others wait.'
              runbook: &runbook http://127.0.0.1:3000/d/otel-pt2-runbook?viewPanel=726861
              runbook_url: *runbook
              dashboard_url: http://127.0.0.1:3000/d/otel-pt2-run?var-job=train&var-run=7
      - {eval_time: 16m, alertname: PT2RankSlow, exp_alerts: []}

  - name: fires while the slow rank is still in its first compile
    input_series:
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '0x30'
      - series: 'pt2_compile_duration_seconds_count{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0", pt2_compile_kind="forward"}'
        values: '1x30'
      - series: 'pt2_compile_duration_seconds_sum{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0", pt2_compile_kind="forward"}'
        values: '1x30'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="1", instance="r7-1"}'
        values: '0x30'
      - series: 'pt2_compile_duration_seconds_count{job="train", pt2_job_id="7", pt2_rank="1", instance="r7-1", pt2_compile_kind="forward"}'
        values: '1x30'
      - series: 'pt2_compile_duration_seconds_sum{job="train", pt2_job_id="7", pt2_rank="1", instance="r7-1", pt2_compile_kind="forward"}'
        values: '1x30'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="2", instance="r7-2"}'
        values: '0+60x9'
    alert_rule_test:
      - eval_time: 8m
        alertname: PT2RankSlow
        exp_alerts:
          - exp_labels: {severity: warning, job: train, pt2_job_id: "7", pt2_group: "7"}
            exp_annotations:
              summary: A rank compiles for much longer than the others.
              description: 'train run 7 rank 2: 8m 0s of compiling, while the others wait.'
              runbook: *runbook
              runbook_url: *runbook
              dashboard_url: http://127.0.0.1:3000/d/otel-pt2-run?var-job=train&var-run=7

  - name: quiet for a large factor on a few seconds
    input_series:
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '0x30'
      - series: 'pt2_compile_duration_seconds_count{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0", pt2_compile_kind="forward"}'
        values: '1x30'
      - series: 'pt2_compile_duration_seconds_sum{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0", pt2_compile_kind="forward"}'
        values: '1x30'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="1", instance="r7-1"}'
        values: '0x30'
      - series: 'pt2_compile_duration_seconds_count{job="train", pt2_job_id="7", pt2_rank="1", instance="r7-1", pt2_compile_kind="forward"}'
        values: '1x30'
      - series: 'pt2_compile_duration_seconds_sum{job="train", pt2_job_id="7", pt2_rank="1", instance="r7-1", pt2_compile_kind="forward"}'
        values: '50x30'
    alert_rule_test:
      - {eval_time: 6m, alertname: PT2RankSlow, exp_alerts: []}

  - name: quiet for many seconds within the factor
    input_series:
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '0x30'
      - series: 'pt2_compile_duration_seconds_count{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0", pt2_compile_kind="forward"}'
        values: '1x30'
      - series: 'pt2_compile_duration_seconds_sum{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0", pt2_compile_kind="forward"}'
        values: '400x30'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="1", instance="r7-1"}'
        values: '0x30'
      - series: 'pt2_compile_duration_seconds_count{job="train", pt2_job_id="7", pt2_rank="1", instance="r7-1", pt2_compile_kind="forward"}'
        values: '1x30'
      - series: 'pt2_compile_duration_seconds_sum{job="train", pt2_job_id="7", pt2_rank="1", instance="r7-1", pt2_compile_kind="forward"}'
        values: '400x30'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="2", instance="r7-2"}'
        values: '0x30'
      - series: 'pt2_compile_duration_seconds_count{job="train", pt2_job_id="7", pt2_rank="2", instance="r7-2", pt2_compile_kind="forward"}'
        values: '1x30'
      - series: 'pt2_compile_duration_seconds_sum{job="train", pt2_job_id="7", pt2_rank="2", instance="r7-2", pt2_compile_kind="forward"}'
        values: '600x30'
    alert_rule_test:
      - {eval_time: 6m, alertname: PT2RankSlow, exp_alerts: []}

  - name: quiet for ranks in one long compile that export at different times
    input_series:
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '0+60x9'
      - series: 'pt2_compile_duration_seconds_count{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0", pt2_compile_kind="forward"}'
        values: '1x30'
      - series: 'pt2_compile_duration_seconds_sum{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0", pt2_compile_kind="forward"}'
        values: '1x30'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="1", instance="r7-1"}'
        values: '59+60x9'
      - series: 'pt2_compile_duration_seconds_count{job="train", pt2_job_id="7", pt2_rank="1", instance="r7-1", pt2_compile_kind="forward"}'
        values: '1x30'
      - series: 'pt2_compile_duration_seconds_sum{job="train", pt2_job_id="7", pt2_rank="1", instance="r7-1", pt2_compile_kind="forward"}'
        values: '1x30'
    alert_rule_test:
      - {eval_time: 9m, alertname: PT2RankSlow, exp_alerts: []}
