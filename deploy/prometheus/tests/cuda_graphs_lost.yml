rule_files: [../rules.yml]

tests:
  - name: fires on the first skips after warm-up, adding up the reasons, and clears
    input_series:
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '0x40'
      - series: 'pt2_cudagraph_skips_total{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0", reason="a"}'
        values: '5x40'
      - series: 'pt2_cudagraph_skips_total{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0", reason="a", pt2_compile_late="true"}'
        values: '_x20 1x20'
      - series: 'pt2_cudagraph_skips_total{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0", reason="b", pt2_compile_late="true"}'
        values: '_x20 2x20'
    alert_rule_test:
      - {eval_time: 19m, alertname: PT2CudaGraphsLost, exp_alerts: []}
      - eval_time: 20m
        alertname: PT2CudaGraphsLost
        exp_alerts:
          - exp_labels: {severity: warning, job: train, pt2_job_id: "7", pt2_group: "7"}
            exp_annotations:
              summary: CUDA graphs were lost after warm-up.
              description: 'train run 7 rank 0: 3 CUDA graph skip(s) after warm-up in the last 15m.'
              runbook: &runbook http://127.0.0.1:3000/d/otel-pt2-runbook?viewPanel=249345
              runbook_url: *runbook
              dashboard_url: http://127.0.0.1:3000/d/otel-pt2-run?var-job=train&var-run=7
      - {eval_time: 36m, alertname: PT2CudaGraphsLost, exp_alerts: []}

  - name: quiet for skips during warm-up
    input_series:
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '0x5'
      - series: 'pt2_cudagraph_skips_total{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0", reason="a"}'
        values: '1+1x5'
      - series: 'pt2_cudagraph_skips_total{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0", reason="b", pt2_compile_late="false"}'
        values: '1+1x5'
    alert_rule_test:
      - {eval_time: 5m, alertname: PT2CudaGraphsLost, exp_alerts: []}
