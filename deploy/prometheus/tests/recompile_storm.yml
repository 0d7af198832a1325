rule_files: [../rules.yml]

tests:
  - name: fires on a job's only sample, adding up the causes, and clears
    input_series:
      - series: 'pt2_compile_late_total{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '8'
      - series: 'pt2_recompiles_total{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0", pt2_recompile_cause="shape"}'
        values: '5'
      - series: 'pt2_recompiles_total{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0", pt2_recompile_cause="dtype"}'
        values: '3'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '0'
    alert_rule_test:
      - eval_time: 0m
        alertname: PT2RecompileStorm
        exp_alerts:
          - exp_labels: {severity: warning, job: train, pt2_job_id: "7", pt2_group: "7"}
            exp_annotations:
              summary: A job keeps recompiling.
              description: 'train run 7 rank 0: 8 compiles in the last 15m, when its warm-up should be over.'
              runbook: &runbook http://127.0.0.1:3000/d/otel-pt2-runbook?viewPanel=244429
              runbook_url: *runbook
              dashboard_url: http://127.0.0.1:3000/d/otel-pt2-run?var-job=train&var-run=7
      - {eval_time: 16m, alertname: PT2RecompileStorm, exp_alerts: []}

  - name: clears while the job lives, and fires for a second storm
    input_series:
      - series: 'pt2_compile_late_total{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '9x59 19x20'
      - series: 'pt2_recompiles_total{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0", pt2_recompile_cause="shape"}'
        values: '9x59 19x20'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '0x59 0x20'
    alert_rule_test:
      - eval_time: 1m
        alertname: PT2RecompileStorm
        exp_alerts:
          - exp_labels: {severity: warning, job: train, pt2_job_id: "7", pt2_group: "7"}
            exp_annotations:
              summary: A job keeps recompiling.
              description: 'train run 7 rank 0: 9 compiles in the last 15m, when its warm-up should be over.'
              runbook: *runbook
              runbook_url: *runbook
              dashboard_url: http://127.0.0.1:3000/d/otel-pt2-run?var-job=train&var-run=7
      - {eval_time: 16m, alertname: PT2RecompileStorm, exp_alerts: []}
      - {eval_time: 59m, alertname: PT2RecompileStorm, exp_alerts: []}
      - eval_time: 60m
        alertname: PT2RecompileStorm
        exp_alerts:
          - exp_labels: {severity: warning, job: train, pt2_job_id: "7", pt2_group: "7"}
            exp_annotations:
              summary: A job keeps recompiling.
              description: 'train run 7 rank 0: 10 compiles in the last 15m, when its warm-up should be over.'
              runbook: *runbook
              runbook_url: *runbook
              dashboard_url: http://127.0.0.1:3000/d/otel-pt2-run?var-job=train&var-run=7
      - {eval_time: 76m, alertname: PT2RecompileStorm, exp_alerts: []}

  - name: fires for a storm during a gap
    input_series:
      - series: 'pt2_compile_late_total{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '0x4 _x30 8x5'
      - series: 'pt2_recompiles_total{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0", pt2_recompile_cause="shape"}'
        values: '0x4 _x30 8x5'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '0x4 _x30 0x5'
    alert_rule_test:
      - eval_time: 35m
        alertname: PT2RecompileStorm
        exp_alerts:
          - exp_labels: {severity: warning, job: train, pt2_job_id: "7", pt2_group: "7"}
            exp_annotations:
              summary: A job keeps recompiling.
              description: 'train run 7 rank 0: 8 compiles in the last 15m, when its warm-up should be over.'
              runbook: *runbook
              runbook_url: *runbook
              dashboard_url: http://127.0.0.1:3000/d/otel-pt2-run?var-job=train&var-run=7

  - name: fires after a counter reset
    input_series:
      - series: 'pt2_compile_late_total{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '20x19 8x5'
      - series: 'pt2_recompiles_total{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0", pt2_recompile_cause="shape"}'
        values: '20x19 8x5'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '0x19 0x5'
    alert_rule_test:
      - {eval_time: 19m, alertname: PT2RecompileStorm, exp_alerts: []}
      - eval_time: 20m
        alertname: PT2RecompileStorm
        exp_alerts:
          - exp_labels: {severity: warning, job: train, pt2_job_id: "7", pt2_group: "7"}
            exp_annotations:
              summary: A job keeps recompiling.
              description: 'train run 7 rank 0: 8 compiles in the last 15m, when its warm-up should be over.'
              runbook: *runbook
              runbook_url: *runbook
              dashboard_url: http://127.0.0.1:3000/d/otel-pt2-run?var-job=train&var-run=7

  - name: quiet after a gap with no event
    input_series:
      - series: 'pt2_compile_late_total{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '9x19 _x30 9x5'
      - series: 'pt2_recompiles_total{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0", pt2_recompile_cause="shape"}'
        values: '9x19 _x30 9x5'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '0x19 _x30 0x5'
    alert_rule_test:
      - {eval_time: 50m, alertname: PT2RecompileStorm, exp_alerts: []}

  - name: quiet for a few recompiles on each of several ranks
    input_series:
      - series: 'pt2_compile_late_total{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '7x5'
      - series: 'pt2_recompiles_total{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0", pt2_recompile_cause="shape"}'
        values: '7x5'
      - series: 'pt2_compile_late_total{job="train", pt2_job_id="7", pt2_rank="1", instance="r7-1"}'
        values: '7x5'
      - series: 'pt2_recompiles_total{job="train", pt2_job_id="7", pt2_rank="1", instance="r7-1", pt2_recompile_cause="shape"}'
        values: '7x5'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '0x5'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="1", instance="r7-1"}'
        values: '0x5'
    alert_rule_test:
      - {eval_time: 5m, alertname: PT2RecompileStorm, exp_alerts: []}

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
    alert_rule_test:
      - {eval_time: 0m, alertname: PT2RecompileStorm, exp_alerts: []}
      - {eval_time: 10m, alertname: PT2RecompileStorm, exp_alerts: []}

  - name: quiet for a planned warm-up and one late compile
    input_series:
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '0x20'
      - series: 'pt2_recompiles_total{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '9x9 10x10'
      - series: 'pt2_compile_late_total{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '0x9 1x10'
      - series: 'pt2_compile_warmup_time_seconds{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '200x9 800x10'
    alert_rule_test:
      - {eval_time: 10m, alertname: PT2RecompileStorm, exp_alerts: []}

  - name: fires for a job that never stops compiling, and so never ends its warm-up
    input_series:
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '0x70'
      - series: 'pt2_recompiles_total{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '0+1x70'
      - series: 'pt2_compile_late_total{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '0x70'
      - series: 'pt2_compile_warmup_time_seconds{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '0+60x70'
      - series: 'pt2_compile_duration_seconds_count{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0", pt2_compile_kind="forward"}'
        values: '1+1x70'
      - series: 'pt2_compile_duration_seconds_sum{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0", pt2_compile_kind="forward"}'
        values: '0+55x70'
    alert_rule_test:
      - {eval_time: 60m, alertname: PT2RecompileStorm, exp_alerts: []}
      - eval_time: 61m
        alertname: PT2RecompileStorm
        exp_alerts:
          - exp_labels: {severity: warning, job: train, pt2_job_id: "7", pt2_group: "7"}
            exp_annotations:
              summary: A job keeps recompiling.
              description: 'train run 7 rank 0: 15 compiles in the last 15m, when its warm-up should be over.'
              runbook: *runbook
              runbook_url: *runbook
              dashboard_url: http://127.0.0.1:3000/d/otel-pt2-run?var-job=train&var-run=7
