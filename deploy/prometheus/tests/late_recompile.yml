rule_files: [../rules.yml]

tests:
  - name: fires on a first recompile an hour in, and clears
    input_series:
      - series: 'pt2_compile_duration_seconds_count{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0", pt2_compile_kind="forward", pt2_compile_outcome="ok"}'
        values: '1x59 2x20'
      - series: 'pt2_compile_duration_seconds_sum{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '30x59 60x20'
      - series: 'pt2_compile_warmup_time_seconds{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '30x59 3660x20'
      - series: 'pt2_recompiles_total{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0", pt2_recompile_cause="shape"}'
        values: '0x59 1x20'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '0x59 0x20'
    alert_rule_test:
      - {eval_time: 59m, alertname: PT2LateRecompile, exp_alerts: []}
      - eval_time: 60m
        alertname: PT2LateRecompile
        exp_alerts:
          - exp_labels: {severity: warning, job: train, pt2_job_id: "7", pt2_group: "7"}
            exp_annotations:
              summary: A job compiled after it had warmed up.
              description: 'train run 7 rank 0: 1 late compile(s) in the last 15m.'
              runbook: &runbook http://127.0.0.1:3000/d/otel-pt2-runbook?viewPanel=971360
              runbook_url: *runbook
              dashboard_url: http://127.0.0.1:3000/d/otel-pt2-run?var-job=train&var-run=7
      - {eval_time: 76m, alertname: PT2LateRecompile, exp_alerts: []}

  - name: fires on a job's only sample
    input_series:
      - series: 'pt2_compile_duration_seconds_count{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0", pt2_compile_kind="forward", pt2_compile_outcome="ok"}'
        values: '2'
      - series: 'pt2_compile_duration_seconds_sum{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '60'
      - series: 'pt2_compile_warmup_time_seconds{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '3660'
      - series: 'pt2_recompiles_total{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0", pt2_recompile_cause="shape"}'
        values: '1'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '0'
    alert_rule_test:
      - eval_time: 0m
        alertname: PT2LateRecompile
        exp_alerts:
          - exp_labels: {severity: warning, job: train, pt2_job_id: "7", pt2_group: "7"}
            exp_annotations:
              summary: A job compiled after it had warmed up.
              description: 'train run 7 rank 0: 1 late compile(s) in the last 15m.'
              runbook: *runbook
              runbook_url: *runbook
              dashboard_url: http://127.0.0.1:3000/d/otel-pt2-run?var-job=train&var-run=7
      - {eval_time: 16m, alertname: PT2LateRecompile, exp_alerts: []}

  - name: quiet for a recompile at the end of a long warm-up
    input_series:
      - series: 'pt2_compile_duration_seconds_count{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0", pt2_compile_kind="forward", pt2_compile_outcome="ok"}'
        values: '1+1x60'
      - series: 'pt2_compile_duration_seconds_sum{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '55+55x60'
      - series: 'pt2_compile_warmup_time_seconds{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '60+60x60'
      - series: 'pt2_recompiles_total{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0", pt2_recompile_cause="shape"}'
        values: '0x59 1'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '0x60'
    alert_rule_test:
      - {eval_time: 60m, alertname: PT2LateRecompile, exp_alerts: []}

  - name: quiet for a first compile of another function while warm-up lasts
    input_series:
      - series: 'pt2_compile_duration_seconds_count{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0", pt2_compile_kind="forward", pt2_compile_outcome="ok"}'
        values: '2x59 3x5'
      - series: 'pt2_compile_duration_seconds_sum{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '30x59 60x5'
      - series: 'pt2_compile_warmup_time_seconds{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '30x59 3660x5'
      - series: 'pt2_recompiles_total{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0", pt2_recompile_cause="shape"}'
        values: '1x65'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '0x59 0x5'
    alert_rule_test:
      - {eval_time: 61m, alertname: PT2LateRecompile, exp_alerts: []}

  - name: fires for a 20 s recompile ten minutes after warm-up, and clears
    input_series:
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '0x30'
      - series: 'pt2_compile_late_total{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '0x9 1x20'
      - series: 'pt2_compile_late_time_seconds_total{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '0x9 20x20'
      - series: 'pt2_compile_late_unexpected_time_seconds_total{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '0x9 20x20'
    alert_rule_test:
      - {eval_time: 9m, alertname: PT2LateRecompile, exp_alerts: []}
      - eval_time: 10m
        alertname: PT2LateRecompile
        exp_alerts:
          - exp_labels: {severity: warning, job: train, pt2_job_id: "7", pt2_group: "7"}
            exp_annotations:
              summary: A job compiled after it had warmed up.
              description: 'train run 7 rank 0: 1 late compile(s) in the last 15m, for 20s.'
              runbook: *runbook
              runbook_url: *runbook
              dashboard_url: http://127.0.0.1:3000/d/otel-pt2-run?var-job=train&var-run=7
      - {eval_time: 26m, alertname: PT2LateRecompile, exp_alerts: []}

  - name: quiet for a planned warm-up of ten sizes
    input_series:
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '0x20'
      - series: 'pt2_recompiles_total{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '9x20'
      - series: 'pt2_compile_late_total{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '0x20'
      - series: 'pt2_compile_warmup_time_seconds{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '200x20'
      - series: 'pt2_compile_duration_seconds_count{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0", pt2_compile_kind="forward"}'
        values: '10x20'
      - series: 'pt2_compile_duration_seconds_sum{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0", pt2_compile_kind="forward"}'
        values: '190x20'
    alert_rule_test:
      - {eval_time: 0m, alertname: PT2LateRecompile, exp_alerts: []}
      - {eval_time: 10m, alertname: PT2LateRecompile, exp_alerts: []}

  - name: carries the owner and the costliest finding
    input_series:
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '0x30'
      - series: 'pt2_compile_late_total{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '0x9 1x20'
      - series: 'pt2_compile_late_time_seconds_total{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '0x9 20x20'
      - series: 'pt2_compile_late_unexpected_time_seconds_total{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '0x9 20x20'
      - series: 'target_info{job="train", instance="r7-0", k8s_namespace_name="ml", team="vision"}'
        values: '1x30'
      - series: 'pt2_finding_time_seconds_total{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0", pt2_finding_rule="a", pt2_finding_fingerprint="1", pt2_finding_place="a.py:1"}'
        values: '5x30'
      - series: 'pt2_finding_time_seconds_total{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0", pt2_finding_rule="b", pt2_finding_fingerprint="2", pt2_finding_place="b.py:2"}'
        values: '20x30'
    alert_rule_test:
      - eval_time: 10m
        alertname: PT2LateRecompile
        exp_alerts:
          - exp_labels: {severity: warning, job: train, pt2_job_id: "7", pt2_group: "7", namespace: ml, team: vision}
            exp_annotations:
              summary: A job compiled after it had warmed up.
              description: 'train run 7 rank 0: 1 late compile(s) in the last 15m, for 20s. Costliest finding: b at b.py:2.'
              runbook: *runbook
              runbook_url: *runbook
              dashboard_url: http://127.0.0.1:3000/d/otel-pt2-run?var-job=train&var-run=7

  - name: fires once where one instance has several resources
    input_series:
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '0x30'
      - series: 'pt2_compile_late_total{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '0x9 1x20'
      - series: 'pt2_compile_late_time_seconds_total{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '0x9 20x20'
      - series: 'pt2_compile_late_unexpected_time_seconds_total{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '0x9 20x20'
      - series: 'target_info{job="train", instance="r7-0", team="vision", process_pid="1"}'
        values: '1x30'
      - series: 'target_info{job="train", instance="r7-0", team="vision", process_pid="2"}'
        values: '1x30'
      - series: 'target_info{job="train", instance="r7-0", process_pid="1"}'
        values: '1x3'
    alert_rule_test:
      - eval_time: 10m
        alertname: PT2LateRecompile
        exp_alerts:
          - exp_labels: {severity: warning, job: train, pt2_job_id: "7", pt2_group: "7", team: vision}
            exp_annotations:
              summary: A job compiled after it had warmed up.
              description: 'train run 7 rank 0: 1 late compile(s) in the last 15m, for 20s.'
              runbook: *runbook
              runbook_url: *runbook
              dashboard_url: http://127.0.0.1:3000/d/otel-pt2-run?var-job=train&var-run=7
