rule_files: [../rules.yml]

tests:
  - name: fires on one miss after warm runs, and clears
    input_series:
      - series: 'pt2_compile_duration_seconds_count{job="train", pt2_job_id="5", pt2_rank="0", instance="r5-0", pt2_compile_kind="forward", pt2_compile_outcome="ok"}'
        values: '1'
      - series: 'pt2_cache_lookups_total{job="train", pt2_job_id="5", pt2_rank="0", instance="r5-0", pt2_cache_name="fx_graph", pt2_cache_result="hit"}'
        values: '9'
      - series: 'pt2_cache_lookups_total{job="train", pt2_job_id="5", pt2_rank="0", instance="r5-0", pt2_cache_name="fx_graph", pt2_cache_result="miss"}'
        values: '1'
      - series: 'pt2_compile_duration_seconds_count{job="train", pt2_job_id="6", pt2_rank="0", instance="r6-0", pt2_compile_kind="forward", pt2_compile_outcome="ok"}'
        values: '1'
      - series: 'pt2_cache_lookups_total{job="train", pt2_job_id="6", pt2_rank="0", instance="r6-0", pt2_cache_name="fx_graph", pt2_cache_result="hit"}'
        values: '9'
      - series: 'pt2_cache_lookups_total{job="train", pt2_job_id="6", pt2_rank="0", instance="r6-0", pt2_cache_name="fx_graph", pt2_cache_result="miss"}'
        values: '1'
      - series: 'pt2_compile_duration_seconds_count{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0", pt2_compile_kind="forward", pt2_compile_outcome="ok"}'
        values: '_x20 1'
      - series: 'pt2_cache_lookups_total{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0", pt2_cache_name="fx_graph", pt2_cache_result="hit"}'
        values: '_x20 0'
      - series: 'pt2_cache_lookups_total{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0", pt2_cache_name="fx_graph", pt2_cache_result="miss"}'
        values: '_x20 1'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="5", pt2_rank="0", instance="r5-0"}'
        values: '0'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="6", pt2_rank="0", instance="r6-0"}'
        values: '0'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '_x20 0'
    alert_rule_test:
      - {eval_time: 24m, alertname: PT2CacheHitRateCollapsed, exp_alerts: []}
      - eval_time: 25m
        alertname: PT2CacheHitRateCollapsed
        exp_alerts:
          - exp_labels: {severity: warning, job: train, pt2_job_id: "7", pt2_group: "7"}
            exp_annotations:
              summary: The compile cache has stopped hitting.
              description: 'train run 7: 0% of lookups hit, where earlier runs were warm.'
              runbook: &runbook http://127.0.0.1:3000/d/otel-pt2-runbook?viewPanel=36822
              runbook_url: *runbook
              dashboard_url: http://127.0.0.1:3000/d/otel-pt2-run?var-job=train&var-run=7
      - {eval_time: 36m, alertname: PT2CacheHitRateCollapsed, exp_alerts: []}

  - name: quiet for another warm run
    input_series:
      - series: 'pt2_compile_duration_seconds_count{job="train", pt2_job_id="5", pt2_rank="0", instance="r5-0", pt2_compile_kind="forward", pt2_compile_outcome="ok"}'
        values: '1'
      - series: 'pt2_cache_lookups_total{job="train", pt2_job_id="5", pt2_rank="0", instance="r5-0", pt2_cache_name="fx_graph", pt2_cache_result="hit"}'
        values: '9'
      - series: 'pt2_cache_lookups_total{job="train", pt2_job_id="5", pt2_rank="0", instance="r5-0", pt2_cache_name="fx_graph", pt2_cache_result="miss"}'
        values: '1'
      - series: 'pt2_compile_duration_seconds_count{job="train", pt2_job_id="6", pt2_rank="0", instance="r6-0", pt2_compile_kind="forward", pt2_compile_outcome="ok"}'
        values: '1'
      - series: 'pt2_cache_lookups_total{job="train", pt2_job_id="6", pt2_rank="0", instance="r6-0", pt2_cache_name="fx_graph", pt2_cache_result="hit"}'
        values: '9'
      - series: 'pt2_cache_lookups_total{job="train", pt2_job_id="6", pt2_rank="0", instance="r6-0", pt2_cache_name="fx_graph", pt2_cache_result="miss"}'
        values: '1'
      - series: 'pt2_compile_duration_seconds_count{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0", pt2_compile_kind="forward", pt2_compile_outcome="ok"}'
        values: '_x20 1'
      - series: 'pt2_cache_lookups_total{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0", pt2_cache_name="fx_graph", pt2_cache_result="hit"}'
        values: '_x20 8'
      - series: 'pt2_cache_lookups_total{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0", pt2_cache_name="fx_graph", pt2_cache_result="miss"}'
        values: '_x20 2'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="5", pt2_rank="0", instance="r5-0"}'
        values: '0'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="6", pt2_rank="0", instance="r6-0"}'
        values: '0'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '_x20 0'
    alert_rule_test:
      - {eval_time: 25m, alertname: PT2CacheHitRateCollapsed, exp_alerts: []}

  - name: quiet for a job that is always cold
    input_series:
      - series: 'pt2_compile_duration_seconds_count{job="train", pt2_job_id="5", pt2_rank="0", instance="r5-0", pt2_compile_kind="forward", pt2_compile_outcome="ok"}'
        values: '1'
      - series: 'pt2_cache_lookups_total{job="train", pt2_job_id="5", pt2_rank="0", instance="r5-0", pt2_cache_name="fx_graph", pt2_cache_result="hit"}'
        values: '0'
      - series: 'pt2_cache_lookups_total{job="train", pt2_job_id="5", pt2_rank="0", instance="r5-0", pt2_cache_name="fx_graph", pt2_cache_result="miss"}'
        values: '4'
      - series: 'pt2_compile_duration_seconds_count{job="train", pt2_job_id="6", pt2_rank="0", instance="r6-0", pt2_compile_kind="forward", pt2_compile_outcome="ok"}'
        values: '1'
      - series: 'pt2_cache_lookups_total{job="train", pt2_job_id="6", pt2_rank="0", instance="r6-0", pt2_cache_name="fx_graph", pt2_cache_result="hit"}'
        values: '0'
      - series: 'pt2_cache_lookups_total{job="train", pt2_job_id="6", pt2_rank="0", instance="r6-0", pt2_cache_name="fx_graph", pt2_cache_result="miss"}'
        values: '4'
      - series: 'pt2_compile_duration_seconds_count{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0", pt2_compile_kind="forward", pt2_compile_outcome="ok"}'
        values: '_x20 1'
      - series: 'pt2_cache_lookups_total{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0", pt2_cache_name="fx_graph", pt2_cache_result="hit"}'
        values: '_x20 0'
      - series: 'pt2_cache_lookups_total{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0", pt2_cache_name="fx_graph", pt2_cache_result="miss"}'
        values: '_x20 4'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="5", pt2_rank="0", instance="r5-0"}'
        values: '0'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="6", pt2_rank="0", instance="r6-0"}'
        values: '0'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '_x20 0'
    alert_rule_test:
      - {eval_time: 5m, alertname: PT2CacheHitRateCollapsed, exp_alerts: []}
      - {eval_time: 25m, alertname: PT2CacheHitRateCollapsed, exp_alerts: []}

  - name: quiet where the warm runs are another team's
    input_series:
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="5", pt2_rank="0", instance="r5-0"}'
        values: '0'
      - series: 'pt2_compile_duration_seconds_count{job="train", pt2_job_id="5", pt2_rank="0", instance="r5-0", pt2_compile_kind="forward"}'
        values: '1'
      - series: 'pt2_compile_duration_seconds_sum{job="train", pt2_job_id="5", pt2_rank="0", instance="r5-0", pt2_compile_kind="forward"}'
        values: '10'
      - series: 'target_info{job="train", instance="r5-0", team="a"}'
        values: '1'
      - series: 'pt2_cache_lookups_total{job="train", pt2_job_id="5", pt2_rank="0", instance="r5-0", pt2_cache_name="fx_graph", pt2_cache_result="hit"}'
        values: '9'
      - series: 'pt2_cache_lookups_total{job="train", pt2_job_id="5", pt2_rank="0", instance="r5-0", pt2_cache_name="fx_graph", pt2_cache_result="miss"}'
        values: '1'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="6", pt2_rank="0", instance="r6-0"}'
        values: '0'
      - series: 'pt2_compile_duration_seconds_count{job="train", pt2_job_id="6", pt2_rank="0", instance="r6-0", pt2_compile_kind="forward"}'
        values: '1'
      - series: 'pt2_compile_duration_seconds_sum{job="train", pt2_job_id="6", pt2_rank="0", instance="r6-0", pt2_compile_kind="forward"}'
        values: '10'
      - series: 'target_info{job="train", instance="r6-0", team="a"}'
        values: '1'
      - series: 'pt2_cache_lookups_total{job="train", pt2_job_id="6", pt2_rank="0", instance="r6-0", pt2_cache_name="fx_graph", pt2_cache_result="hit"}'
        values: '9'
      - series: 'pt2_cache_lookups_total{job="train", pt2_job_id="6", pt2_rank="0", instance="r6-0", pt2_cache_name="fx_graph", pt2_cache_result="miss"}'
        values: '1'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '_x20 0'
      - series: 'pt2_compile_duration_seconds_count{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0", pt2_compile_kind="forward"}'
        values: '_x20 1'
      - series: 'pt2_compile_duration_seconds_sum{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0", pt2_compile_kind="forward"}'
        values: '_x20 10'
      - series: 'target_info{job="train", instance="r7-0", team="b"}'
        values: '_x20 1'
      - series: 'pt2_cache_lookups_total{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0", pt2_cache_name="fx_graph", pt2_cache_result="hit"}'
        values: '_x20 0'
      - series: 'pt2_cache_lookups_total{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0", pt2_cache_name="fx_graph", pt2_cache_result="miss"}'
        values: '_x20 4'
    alert_rule_test:
      - {eval_time: 25m, alertname: PT2CacheHitRateCollapsed, exp_alerts: []}
