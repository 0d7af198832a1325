rule_files: [../rules.yml]

tests:
  - name: fires on the third start, whether killed or stopped in order, and clears
    input_series:
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="0", instance="a"}'
        values: '0 60 0'
      - series: 'pt2_process_end{job="train", pt2_job_id="7", pt2_rank="0", instance="a", pt2_process_outcome="interrupted"}'
        values: '_x2 1'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="0", instance="b"}'
        values: '_x4 0 60'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="0", instance="c"}'
        values: '_x7 0 60 0'
      - series: 'pt2_process_end{job="train", pt2_job_id="7", pt2_rank="0", instance="c", pt2_process_outcome="interrupted"}'
        values: '_x9 1'
    alert_rule_test:
      - {eval_time: 8m, alertname: PT2RestartLoop, exp_alerts: []}
      - eval_time: 9m
        alertname: PT2RestartLoop
        exp_alerts:
          - exp_labels: {severity: critical, job: train, pt2_job_id: "7", pt2_group: "7"}
            exp_annotations:
              summary: A job is restarted again and again in the middle of a compile.
              description: 'train run 7: 3 starts in a row ended in mid-compile. Rank 0 failed first.'
              runbook: &runbook http://127.0.0.1:3000/d/otel-pt2-runbook?viewPanel=1045
              runbook_url: *runbook
              dashboard_url: http://127.0.0.1:3000/d/otel-pt2-run?var-job=train&var-run=7
      - {eval_time: 25m, alertname: PT2RestartLoop, exp_alerts: []}

  - name: quiet for three replicas that are stopped together
    input_series:
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", instance="a"}'
        values: '0+60x4 0'
      - series: 'pt2_process_end{job="train", pt2_job_id="7", instance="a", pt2_process_outcome="interrupted"}'
        values: '_x5 1'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", instance="b"}'
        values: '_ 0+60x3 0'
      - series: 'pt2_process_end{job="train", pt2_job_id="7", instance="b", pt2_process_outcome="interrupted"}'
        values: '_x5 1'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", instance="c"}'
        values: '_ _ 0+60x2 0'
      - series: 'pt2_process_end{job="train", pt2_job_id="7", instance="c", pt2_process_outcome="interrupted"}'
        values: '_x5 1'
    alert_rule_test:
      - {eval_time: 6m, alertname: PT2RestartLoop, exp_alerts: []}

  - name: stays one alert through further requeues, and names the latest host
    input_series:
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="13-requeue0", pt2_rank="0", instance="r13-requeue0-0"}'
        values: '0 60'
      - series: 'pt2_job_size{job="train", pt2_job_id="13-requeue0", pt2_rank="0", instance="r13-requeue0-0", host_name="node0", pt2_job_allocation="13", pt2_job_array="12", pt2_job_array_task="12_1"}'
        values: '1 1'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="13-requeue1", pt2_rank="0", instance="r13-requeue1-0"}'
        values: '_x5 0 60'
      - series: 'pt2_job_size{job="train", pt2_job_id="13-requeue1", pt2_rank="0", instance="r13-requeue1-0", host_name="node1", pt2_job_allocation="13", pt2_job_array="12", pt2_job_array_task="12_1"}'
        values: '_x5 1 1'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="13-requeue2", pt2_rank="0", instance="r13-requeue2-0"}'
        values: '_x10 0 60'
      - series: 'pt2_job_size{job="train", pt2_job_id="13-requeue2", pt2_rank="0", instance="r13-requeue2-0", host_name="node2", pt2_job_allocation="13", pt2_job_array="12", pt2_job_array_task="12_1"}'
        values: '_x10 1 1'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="13-requeue3", pt2_rank="0", instance="r13-requeue3-0"}'
        values: '_x15 0 60'
      - series: 'pt2_job_size{job="train", pt2_job_id="13-requeue3", pt2_rank="0", instance="r13-requeue3-0", host_name="node3", pt2_job_allocation="13", pt2_job_array="12", pt2_job_array_task="12_1"}'
        values: '_x15 1 1'
    alert_rule_test:
      - eval_time: 14m
        alertname: PT2RestartLoop
        exp_alerts:
          - exp_labels: {severity: critical, job: train, pt2_job_id: 13-requeue2, pt2_job_allocation: "13", pt2_job_array: "12", pt2_job_array_task: "12_1", pt2_group: "12"}
            exp_annotations:
              summary: A job is restarted again and again in the middle of a compile.
              description: 'train run 13-requeue2 (array task 12_1): 3 starts in a row ended in mid-compile. Rank 0 on node2 failed first.'
              runbook: *runbook
              runbook_url: *runbook
              dashboard_url: http://127.0.0.1:3000/d/otel-pt2-run?var-job=train&var-run=13-requeue2
      - eval_time: 29m
        alertname: PT2RestartLoop
        exp_alerts:
          - exp_labels: {severity: critical, job: train, pt2_job_id: 13-requeue2, pt2_job_allocation: "13", pt2_job_array: "12", pt2_job_array_task: "12_1", pt2_group: "12"}
            exp_annotations:
              summary: A job is restarted again and again in the middle of a compile.
              description: 'train run 13-requeue2 (array task 12_1): 4 starts in a row ended in mid-compile. Rank 0 on node3 failed first.'
              runbook: *runbook
              runbook_url: *runbook
              dashboard_url: http://127.0.0.1:3000/d/otel-pt2-run?var-job=train&var-run=13-requeue2
      - {eval_time: 32m, alertname: PT2RestartLoop, exp_alerts: []}
