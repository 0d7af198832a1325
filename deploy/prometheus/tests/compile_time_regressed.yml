rule_files: [../rules.yml]

tests:
  - name: fires on a run's only sample, despite one slow earlier run, and clears
    input_series:
      - series: 'pt2_compile_duration_seconds_count{job="train", pt2_job_id="4", pt2_rank="0", instance="r4-0", pt2_compile_kind="forward", pt2_compile_outcome="ok"}'
        values: '1'
      - series: 'pt2_compile_duration_seconds_sum{job="train", pt2_job_id="4", pt2_rank="0", instance="r4-0"}'
        values: '900'
      - series: 'pt2_compile_duration_seconds_count{job="train", pt2_job_id="5", pt2_rank="0", instance="r5-0", pt2_compile_kind="forward", pt2_compile_outcome="ok"}'
        values: '1'
      - series: 'pt2_compile_duration_seconds_sum{job="train", pt2_job_id="5", pt2_rank="0", instance="r5-0"}'
        values: '100'
      - series: 'pt2_compile_duration_seconds_count{job="train", pt2_job_id="6", pt2_rank="0", instance="r6-0", pt2_compile_kind="forward", pt2_compile_outcome="ok"}'
        values: '1'
      - series: 'pt2_compile_duration_seconds_sum{job="train", pt2_job_id="6", pt2_rank="0", instance="r6-0"}'
        values: '100'
      - series: 'pt2_compile_duration_seconds_count{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0", pt2_compile_kind="forward", pt2_compile_outcome="ok"}'
        values: '_x20 1'
      - series: 'pt2_compile_duration_seconds_sum{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '_x20 250'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="4", pt2_rank="0", instance="r4-0"}'
        values: '0'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="5", pt2_rank="0", instance="r5-0"}'
        values: '0'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="6", pt2_rank="0", instance="r6-0"}'
        values: '0'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '_x20 0'
    alert_rule_test:
      - eval_time: 20m
        alertname: PT2CompileTimeRegressed
        exp_alerts:
          - exp_labels: {severity: info, job: train, pt2_job_id: "7", pt2_group: "7"}
            exp_annotations:
              summary: A run compiles for much longer than earlier ones.
              description: 'train run 7: 2.5 times the usual compile time.'
              runbook: &runbook http://127.0.0.1:3000/d/otel-pt2-runbook?viewPanel=715413
              runbook_url: *runbook
              dashboard_url: http://127.0.0.1:3000/d/otel-pt2-run?var-job=train&var-run=7
      - {eval_time: 36m, alertname: PT2CompileTimeRegressed, exp_alerts: []}

  - name: quiet within the factor
    input_series:
      - series: 'pt2_compile_duration_seconds_count{job="train", pt2_job_id="5", pt2_rank="0", instance="r5-0", pt2_compile_kind="forward", pt2_compile_outcome="ok"}'
        values: '1'
      - series: 'pt2_compile_duration_seconds_sum{job="train", pt2_job_id="5", pt2_rank="0", instance="r5-0"}'
        values: '100'
      - series: 'pt2_compile_duration_seconds_count{job="train", pt2_job_id="6", pt2_rank="0", instance="r6-0", pt2_compile_kind="forward", pt2_compile_outcome="ok"}'
        values: '1'
      - series: 'pt2_compile_duration_seconds_sum{job="train", pt2_job_id="6", pt2_rank="0", instance="r6-0"}'
        values: '100'
      - series: 'pt2_compile_duration_seconds_count{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0", pt2_compile_kind="forward", pt2_compile_outcome="ok"}'
        values: '_x20 1'
      - series: 'pt2_compile_duration_seconds_sum{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '_x20 190'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="5", pt2_rank="0", instance="r5-0"}'
        values: '0'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="6", pt2_rank="0", instance="r6-0"}'
        values: '0'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '_x20 0'
    alert_rule_test:
      - {eval_time: 20m, alertname: PT2CompileTimeRegressed, exp_alerts: []}

  - name: quiet for a large factor on a few seconds
    input_series:
      - series: 'pt2_compile_duration_seconds_count{job="train", pt2_job_id="5", pt2_rank="0", instance="r5-0", pt2_compile_kind="forward", pt2_compile_outcome="ok"}'
        values: '1'
      - series: 'pt2_compile_duration_seconds_sum{job="train", pt2_job_id="5", pt2_rank="0", instance="r5-0"}'
        values: '5'
      - series: 'pt2_compile_duration_seconds_count{job="train", pt2_job_id="6", pt2_rank="0", instance="r6-0", pt2_compile_kind="forward", pt2_compile_outcome="ok"}'
        values: '1'
      - series: 'pt2_compile_duration_seconds_sum{job="train", pt2_job_id="6", pt2_rank="0", instance="r6-0"}'
        values: '5'
      - series: 'pt2_compile_duration_seconds_count{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0", pt2_compile_kind="forward", pt2_compile_outcome="ok"}'
        values: '_x20 1'
      - series: 'pt2_compile_duration_seconds_sum{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '_x20 50'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="5", pt2_rank="0", instance="r5-0"}'
        values: '0'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="6", pt2_rank="0", instance="r6-0"}'
        values: '0'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '_x20 0'
    alert_rule_test:
      - {eval_time: 20m, alertname: PT2CompileTimeRegressed, exp_alerts: []}

  - name: quiet with one earlier run
    input_series:
      - series: 'pt2_compile_duration_seconds_count{job="train", pt2_job_id="6", pt2_rank="0", instance="r6-0", pt2_compile_kind="forward", pt2_compile_outcome="ok"}'
        values: '1'
      - series: 'pt2_compile_duration_seconds_sum{job="train", pt2_job_id="6", pt2_rank="0", instance="r6-0"}'
        values: '100'
      - series: 'pt2_compile_duration_seconds_count{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0", pt2_compile_kind="forward", pt2_compile_outcome="ok"}'
        values: '_x20 1'
      - series: 'pt2_compile_duration_seconds_sum{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '_x20 900'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="6", pt2_rank="0", instance="r6-0"}'
        values: '0'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '_x20 0'
    alert_rule_test:
      - {eval_time: 20m, alertname: PT2CompileTimeRegressed, exp_alerts: []}

  - name: quiet for more ranks at the same time each
    input_series:
      - series: 'pt2_compile_duration_seconds_count{job="train", pt2_job_id="5", pt2_rank="0", instance="r5-0", pt2_compile_kind="forward", pt2_compile_outcome="ok"}'
        values: '1'
      - series: 'pt2_compile_duration_seconds_sum{job="train", pt2_job_id="5", pt2_rank="0", instance="r5-0"}'
        values: '100'
      - series: 'pt2_compile_duration_seconds_count{job="train", pt2_job_id="6", pt2_rank="0", instance="r6-0", pt2_compile_kind="forward", pt2_compile_outcome="ok"}'
        values: '1'
      - series: 'pt2_compile_duration_seconds_sum{job="train", pt2_job_id="6", pt2_rank="0", instance="r6-0"}'
        values: '100'
      - series: 'pt2_compile_duration_seconds_count{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0", pt2_compile_kind="forward", pt2_compile_outcome="ok"}'
        values: '_x20 1'
      - series: 'pt2_compile_duration_seconds_sum{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '_x20 100'
      - series: 'pt2_compile_duration_seconds_sum{job="train", pt2_job_id="7", pt2_rank="1", instance="r7-1"}'
        values: '_x20 100'
      - series: 'pt2_compile_duration_seconds_sum{job="train", pt2_job_id="7", pt2_rank="2", instance="r7-2"}'
        values: '_x20 100'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="5", pt2_rank="0", instance="r5-0"}'
        values: '0'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="6", pt2_rank="0", instance="r6-0"}'
        values: '0'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '_x20 0'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="1", instance="r7-1"}'
        values: '_x20 0'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="2", instance="r7-2"}'
        values: '_x20 0'
    alert_rule_test:
      - {eval_time: 20m, alertname: PT2CompileTimeRegressed, exp_alerts: []}

  - name: quiet where the earlier runs are another team's
    input_series:
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="5", pt2_rank="0", instance="r5-0"}'
        values: '0'
      - series: 'pt2_compile_duration_seconds_count{job="train", pt2_job_id="5", pt2_rank="0", instance="r5-0", pt2_compile_kind="forward"}'
        values: '1'
      - series: 'pt2_compile_duration_seconds_sum{job="train", pt2_job_id="5", pt2_rank="0", instance="r5-0", pt2_compile_kind="forward"}'
        values: '10'
      - series: 'target_info{job="train", instance="r5-0", team="a"}'
        values: '1'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="6", pt2_rank="0", instance="r6-0"}'
        values: '0'
      - series: 'pt2_compile_duration_seconds_count{job="train", pt2_job_id="6", pt2_rank="0", instance="r6-0", pt2_compile_kind="forward"}'
        values: '1'
      - series: 'pt2_compile_duration_seconds_sum{job="train", pt2_job_id="6", pt2_rank="0", instance="r6-0", pt2_compile_kind="forward"}'
        values: '10'
      - series: 'target_info{job="train", instance="r6-0", team="a"}'
        values: '1'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '_x20 0'
      - series: 'pt2_compile_duration_seconds_count{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0", pt2_compile_kind="forward"}'
        values: '_x20 1'
      - series: 'pt2_compile_duration_seconds_sum{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0", pt2_compile_kind="forward"}'
        values: '_x20 900'
      - series: 'target_info{job="train", instance="r7-0", team="b"}'
        values: '_x20 1'
    alert_rule_test:
      - {eval_time: 20m, alertname: PT2CompileTimeRegressed, exp_alerts: []}

  - name: quiet where the earlier runs are in another namespace
    input_series:
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="5", pt2_rank="0", instance="r5-0"}'
        values: '0'
      - series: 'pt2_compile_duration_seconds_count{job="train", pt2_job_id="5", pt2_rank="0", instance="r5-0", pt2_compile_kind="forward"}'
        values: '1'
      - series: 'pt2_compile_duration_seconds_sum{job="train", pt2_job_id="5", pt2_rank="0", instance="r5-0", pt2_compile_kind="forward"}'
        values: '10'
      - series: 'target_info{job="train", instance="r5-0", k8s_namespace_name="a"}'
        values: '1'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="6", pt2_rank="0", instance="r6-0"}'
        values: '0'
      - series: 'pt2_compile_duration_seconds_count{job="train", pt2_job_id="6", pt2_rank="0", instance="r6-0", pt2_compile_kind="forward"}'
        values: '1'
      - series: 'pt2_compile_duration_seconds_sum{job="train", pt2_job_id="6", pt2_rank="0", instance="r6-0", pt2_compile_kind="forward"}'
        values: '10'
      - series: 'target_info{job="train", instance="r6-0", k8s_namespace_name="a"}'
        values: '1'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '_x20 0'
      - series: 'pt2_compile_duration_seconds_count{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0", pt2_compile_kind="forward"}'
        values: '_x20 1'
      - series: 'pt2_compile_duration_seconds_sum{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0", pt2_compile_kind="forward"}'
        values: '_x20 900'
      - series: 'target_info{job="train", instance="r7-0", k8s_namespace_name="b"}'
        values: '_x20 1'
    alert_rule_test:
      - {eval_time: 20m, alertname: PT2CompileTimeRegressed, exp_alerts: []}

  - name: quiet for jobs without a name
    input_series:
      - series: 'pt2_compile_active_age_seconds{job="unknown_service:python", pt2_job_id="5", pt2_rank="0", instance="r5-0"}'
        values: '0'
      - series: 'pt2_compile_duration_seconds_count{job="unknown_service:python", pt2_job_id="5", pt2_rank="0", instance="r5-0", pt2_compile_kind="forward"}'
        values: '1'
      - series: 'pt2_compile_duration_seconds_sum{job="unknown_service:python", pt2_job_id="5", pt2_rank="0", instance="r5-0", pt2_compile_kind="forward"}'
        values: '10'
      - series: 'pt2_compile_active_age_seconds{job="unknown_service:python", pt2_job_id="6", pt2_rank="0", instance="r6-0"}'
        values: '0'
      - series: 'pt2_compile_duration_seconds_count{job="unknown_service:python", pt2_job_id="6", pt2_rank="0", instance="r6-0", pt2_compile_kind="forward"}'
        values: '1'
      - series: 'pt2_compile_duration_seconds_sum{job="unknown_service:python", pt2_job_id="6", pt2_rank="0", instance="r6-0", pt2_compile_kind="forward"}'
        values: '10'
      - series: 'pt2_compile_active_age_seconds{job="unknown_service:python", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '_x20 0'
      - series: 'pt2_compile_duration_seconds_count{job="unknown_service:python", pt2_job_id="7", pt2_rank="0", instance="r7-0", pt2_compile_kind="forward"}'
        values: '_x20 1'
      - series: 'pt2_compile_duration_seconds_sum{job="unknown_service:python", pt2_job_id="7", pt2_rank="0", instance="r7-0", pt2_compile_kind="forward"}'
        values: '_x20 900'
    alert_rule_test:
      - {eval_time: 20m, alertname: PT2CompileTimeRegressed, exp_alerts: []}
