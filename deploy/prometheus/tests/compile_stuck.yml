rule_files: [../rules.yml]

tests:
  - name: fires past the threshold, and clears when the compile ends
    input_series:
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '0x15'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="5", instance="r7-5"}'
        values: '0+60x12 0x2'
    alert_rule_test:
      - {eval_time: 10m, alertname: PT2CompileStuck, exp_alerts: []}
      - eval_time: 11m
        alertname: PT2CompileStuck
        exp_alerts:
          - exp_labels: {severity: critical, job: train, pt2_job_id: "7", pt2_group: "7"}
            exp_annotations:
              summary: A compile is not finishing.
              description: 'train run 7 rank 5: 11m 0s into one compile. Its pt2.stall span has the stack.'
              runbook: &runbook http://127.0.0.1:3000/d/otel-pt2-runbook?viewPanel=312107
              runbook_url: *runbook
              dashboard_url: http://127.0.0.1:3000/d/otel-pt2-run?var-job=train&var-run=7
      - {eval_time: 13m, alertname: PT2CompileStuck, exp_alerts: []}

  - name: fires on one sample of a job without id or rank, and clears once it is killed
    input_series:
      - series: 'pt2_compile_active_age_seconds{job="train", instance="p"}'
        values: '660'
    alert_rule_test:
      - eval_time: 0m
        alertname: PT2CompileStuck
        exp_alerts:
          - exp_labels: {severity: critical, job: train}
            exp_annotations:
              summary: A compile is not finishing.
              description: 'train: 11m 0s into one compile. Its pt2.stall span has the stack.'
              runbook: *runbook
              runbook_url: *runbook
              dashboard_url: http://127.0.0.1:3000/d/otel-pt2-run?var-job=train&var-run=
      - {eval_time: 6m, alertname: PT2CompileStuck, exp_alerts: []}

  - name: a job's name stays text in the description's query
    input_series:
      - series: 'pt2_compile_active_age_seconds{job="a\"} or b{", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '660'
    alert_rule_test:
      - eval_time: 0m
        alertname: PT2CompileStuck
        exp_alerts:
          - exp_labels: {severity: critical, job: 'a"} or b{', pt2_job_id: "7", pt2_group: "7"}
            exp_annotations:
              summary: A compile is not finishing.
              description: 'a"} or b{ run 7 rank 0: 11m 0s into one compile. Its pt2.stall span has the stack.'
              runbook: *runbook
              runbook_url: *runbook
              dashboard_url: http://127.0.0.1:3000/d/otel-pt2-run?var-job=a%22%7D+or+b%7B&var-run=7

  - name: quiet for long compiles that end in time
    input_series:
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '0+60x9 0+60x9'
    alert_rule_test:
      - {eval_time: 9m, alertname: PT2CompileStuck, exp_alerts: []}
      - {eval_time: 19m, alertname: PT2CompileStuck, exp_alerts: []}

  - name: names the rank that the others wait for inside their compiles
    input_series:
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '5+60x12'
      - series: 'pt2_job_size{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0", host_name="node0", pt2_job_next_rank="1"}'
        values: '2x12'
      - series: 'pt2_compile_active_phase_seconds{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0", pt2_phase_name="compiler_collective"}'
        values: '0+60x12'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="1", instance="r7-1"}'
        values: '0+60x12'
      - series: 'pt2_job_size{job="train", pt2_job_id="7", pt2_rank="1", instance="r7-1", host_name="node1", pt2_job_next_rank="0"}'
        values: '2x12'
      - series: 'pt2_compile_active_phase_seconds{job="train", pt2_job_id="7", pt2_rank="1", instance="r7-1", pt2_phase_name="bytecode_tracing"}'
        values: '0+60x12'
      - series: 'target_info{job="train", instance="r7-1", k8s_node_name="gpu-9"}'
        values: '1x12'
    alert_rule_test:
      - eval_time: 11m
        alertname: PT2CompileStuck
        exp_alerts:
          - exp_labels: {severity: critical, job: train, pt2_job_id: "7", pt2_group: "7"}
            exp_annotations:
              summary: A compile is not finishing.
              description: 'train run 7 rank 1 on node1 (node gpu-9): 11m 5s into one compile. Its pt2.stall span has the stack.'
              runbook: *runbook
              runbook_url: *runbook
              dashboard_url: http://127.0.0.1:3000/d/otel-pt2-run?var-job=train&var-run=7
