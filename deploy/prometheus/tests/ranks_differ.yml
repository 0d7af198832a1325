rule_files: [../rules.yml]

tests:
  - name: names the rank with one compile more, from one sample each, and clears
    input_series:
      - series: 'pt2_compile_duration_seconds_count{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0", pt2_compile_kind="forward", pt2_compile_outcome="ok"}'
        values: '1'
      - series: 'pt2_compile_duration_seconds_count{job="train", pt2_job_id="7", pt2_rank="1", instance="r7-1", pt2_compile_kind="forward", pt2_compile_outcome="ok"}'
        values: '1'
      - series: 'pt2_compile_duration_seconds_count{job="train", pt2_job_id="7", pt2_rank="2", instance="r7-2", pt2_compile_kind="forward", pt2_compile_outcome="ok"}'
        values: '2'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '0'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="1", instance="r7-1"}'
        values: '0'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="2", instance="r7-2"}'
        values: '0'
    alert_rule_test:
      - {eval_time: 4m, alertname: PT2RanksDiffer, exp_alerts: []}
      - eval_time: 5m
        alertname: PT2RanksDiffer
        exp_alerts:
          - exp_labels: {severity: warning, job: train, pt2_job_id: "7", pt2_group: "7", pt2_rank: "2"}
            exp_annotations:
              summary: A rank compiles differently from the others.
              description: 'train run 7 rank 2: 2 forward compile(s), unlike the median rank.'
              runbook: &runbook http://127.0.0.1:3000/d/otel-pt2-runbook?viewPanel=390873
              runbook_url: *runbook
              dashboard_url: http://127.0.0.1:3000/d/otel-pt2-run?var-job=train&var-run=7
      - {eval_time: 16m, alertname: PT2RanksDiffer, exp_alerts: []}

  - name: names the rank with one compile less, and clears while the job lives
    input_series:
      - series: 'pt2_compile_duration_seconds_count{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0", pt2_compile_kind="forward", pt2_compile_outcome="ok"}'
        values: '2x30'
      - series: 'pt2_compile_duration_seconds_count{job="train", pt2_job_id="7", pt2_rank="1", instance="r7-1", pt2_compile_kind="forward", pt2_compile_outcome="ok"}'
        values: '1x30'
      - series: 'pt2_compile_duration_seconds_count{job="train", pt2_job_id="7", pt2_rank="2", instance="r7-2", pt2_compile_kind="forward", pt2_compile_outcome="ok"}'
        values: '2x30'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '0x30'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="1", instance="r7-1"}'
        values: '0x30'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="2", instance="r7-2"}'
        values: '0x30'
    alert_rule_test:
      - eval_time: 5m
        alertname: PT2RanksDiffer
        exp_alerts:
          - exp_labels: {severity: warning, job: train, pt2_job_id: "7", pt2_group: "7", pt2_rank: "1"}
            exp_annotations:
              summary: A rank compiles differently from the others.
              description: 'train run 7 rank 1: 1 forward compile(s), unlike the median rank.'
              runbook: *runbook
              runbook_url: *runbook
              dashboard_url: http://127.0.0.1:3000/d/otel-pt2-run?var-job=train&var-run=7
      - {eval_time: 16m, alertname: PT2RanksDiffer, exp_alerts: []}

  - name: of two ranks, names the one with one compile more
    input_series:
      - series: 'pt2_compile_duration_seconds_count{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0", pt2_compile_kind="forward", pt2_compile_outcome="ok"}'
        values: '1'
      - series: 'pt2_compile_duration_seconds_count{job="train", pt2_job_id="7", pt2_rank="1", instance="r7-1", pt2_compile_kind="forward", pt2_compile_outcome="ok"}'
        values: '2'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '0'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="1", instance="r7-1"}'
        values: '0'
    alert_rule_test:
      - eval_time: 5m
        alertname: PT2RanksDiffer
        exp_alerts:
          - exp_labels: {severity: warning, job: train, pt2_job_id: "7", pt2_group: "7", pt2_rank: "1"}
            exp_annotations:
              summary: A rank compiles differently from the others.
              description: 'train run 7 rank 1: 2 forward compile(s), unlike the median rank.'
              runbook: *runbook
              runbook_url: *runbook
              dashboard_url: http://127.0.0.1:3000/d/otel-pt2-run?var-job=train&var-run=7

  - name: quiet for a rank that reports late
    input_series:
      - series: 'pt2_compile_duration_seconds_count{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0", pt2_compile_kind="forward", pt2_compile_outcome="ok"}'
        values: '1 2x10'
      - series: 'pt2_compile_duration_seconds_count{job="train", pt2_job_id="7", pt2_rank="1", instance="r7-1", pt2_compile_kind="forward", pt2_compile_outcome="ok"}'
        values: '1 2x10'
      - series: 'pt2_compile_duration_seconds_count{job="train", pt2_job_id="7", pt2_rank="2", instance="r7-2", pt2_compile_kind="forward", pt2_compile_outcome="ok"}'
        values: '1x3 2x7'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '0 0x10'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="1", instance="r7-1"}'
        values: '0 0x10'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="2", instance="r7-2"}'
        values: '0x3 0x7'
    alert_rule_test:
      - {eval_time: 3m, alertname: PT2RanksDiffer, exp_alerts: []}
      - {eval_time: 6m, alertname: PT2RanksDiffer, exp_alerts: []}
      - {eval_time: 10m, alertname: PT2RanksDiffer, exp_alerts: []}

  - name: quiet where one rank had its backward from the cache
    input_series:
      - series: 'pt2_compile_duration_seconds_count{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0", pt2_compile_kind="forward", pt2_compile_outcome="ok"}'
        values: '1'
      - series: 'pt2_compile_duration_seconds_count{job="train", pt2_job_id="7", pt2_rank="1", instance="r7-1", pt2_compile_kind="forward", pt2_compile_outcome="ok"}'
        values: '1'
      - series: 'pt2_compile_duration_seconds_count{job="train", pt2_job_id="7", pt2_rank="1", instance="r7-1", pt2_compile_kind="backward", pt2_compile_outcome="ok"}'
        values: '1'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '0'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="1", instance="r7-1"}'
        values: '0'
    alert_rule_test:
      - {eval_time: 6m, alertname: PT2RanksDiffer, exp_alerts: []}

  - name: quiet where two runs differ from each other
    input_series:
      - series: 'pt2_compile_duration_seconds_count{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0", pt2_compile_kind="forward", pt2_compile_outcome="ok"}'
        values: '1'
      - series: 'pt2_compile_duration_seconds_count{job="train", pt2_job_id="7", pt2_rank="1", instance="r7-1", pt2_compile_kind="forward", pt2_compile_outcome="ok"}'
        values: '1'
      - series: 'pt2_compile_duration_seconds_count{job="train", pt2_job_id="8", pt2_rank="0", instance="r8-0", pt2_compile_kind="forward", pt2_compile_outcome="ok"}'
        values: '3'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '0'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="1", instance="r7-1"}'
        values: '0'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="8", pt2_rank="0", instance="r8-0"}'
        values: '0'
    alert_rule_test:
      - {eval_time: 6m, alertname: PT2RanksDiffer, exp_alerts: []}

  - name: quiet about the peer of a rank that is held up in a compile
    input_series:
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '0x12'
      - series: 'pt2_job_size{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0", host_name="node0", pt2_job_next_rank="1"}'
        values: '2x12'
      - series: 'pt2_compile_duration_seconds_count{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0", pt2_compile_kind="forward"}'
        values: '2x12'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="1", instance="r7-1"}'
        values: '0+60x12'
      - series: 'pt2_job_size{job="train", pt2_job_id="7", pt2_rank="1", instance="r7-1", host_name="node1", pt2_job_next_rank="0"}'
        values: '2x12'
      - series: 'pt2_compile_duration_seconds_count{job="train", pt2_job_id="7", pt2_rank="1", instance="r7-1", pt2_compile_kind="forward"}'
        values: '1x12'
    alert_rule_test:
      - {eval_time: 8m, alertname: PT2RanksDiffer, exp_alerts: []}
