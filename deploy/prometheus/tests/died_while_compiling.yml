rule_files: [../rules.yml]

tests:
  - name: fires on a kill at 590 s, names the rank, and clears
    input_series:
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '0x30'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="3", instance="r7-3"}'
        values: '0+60x9'
    alert_rule_test:
      - {eval_time: 11m, alertname: PT2DiedWhileCompiling, exp_alerts: []}
      - eval_time: 12m
        alertname: PT2DiedWhileCompiling
        exp_alerts:
          - exp_labels: {severity: info, job: train, pt2_job_id: "7", pt2_group: "7"}
            exp_annotations:
              summary: A job went silent in the middle of a compile.
              description: 'train run 7: last heard from 9m 0s into a compile. Rank 3 failed first.'
              runbook: &runbook http://127.0.0.1:3000/d/otel-pt2-runbook?viewPanel=352704
              runbook_url: *runbook
              dashboard_url: http://127.0.0.1:3000/d/otel-pt2-run?var-job=train&var-run=7
      - {eval_time: 25m, alertname: PT2DiedWhileCompiling, exp_alerts: []}

  - name: keeps its owner after Prometheus's look-back has passed
    input_series:
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '60'
      - series: 'target_info{job="train", instance="r7-0", team="vision"}'
        values: '1'
    alert_rule_test:
      - eval_time: 14m
        alertname: PT2DiedWhileCompiling
        exp_alerts:
          - exp_labels: {severity: info, job: train, pt2_job_id: "7", pt2_group: "7", team: vision}
            exp_annotations:
              summary: A job went silent in the middle of a compile.
              description: 'train run 7: last heard from 1m 0s into a compile. Rank 0 failed first.'
              runbook: *runbook
              runbook_url: *runbook
              dashboard_url: http://127.0.0.1:3000/d/otel-pt2-run?var-job=train&var-run=7

  - name: quiet for a process that ends between compiles
    input_series:
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '0+60x5 0'
    alert_rule_test:
      - {eval_time: 10m, alertname: PT2DiedWhileCompiling, exp_alerts: []}

  - name: quiet while a compile goes on, with one export lost
    input_series:
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '0 60 _ 180+60x5'
    alert_rule_test:
      - {eval_time: 2m, alertname: PT2DiedWhileCompiling, exp_alerts: []}
      - {eval_time: 8m, alertname: PT2DiedWhileCompiling, exp_alerts: []}

  - name: names the rank that left, and not the one that the launcher then stopped
    input_series:
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '0 60'
      - series: 'pt2_job_size{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0", host_name="node0", pt2_job_next_rank="1"}'
        values: '2 2'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="1", instance="r7-1"}'
        values: '_ 0'
      - series: 'pt2_job_size{job="train", pt2_job_id="7", pt2_rank="1", instance="r7-1", host_name="node1", pt2_job_next_rank="0"}'
        values: '_ 2'
      - series: 'pt2_process_end{job="train", pt2_job_id="7", pt2_rank="1", instance="r7-1", pt2_process_outcome="early"}'
        values: '_ 1'
    alert_rule_test:
      - eval_time: 5m
        alertname: PT2DiedWhileCompiling
        exp_alerts:
          - exp_labels: {severity: info, job: train, pt2_job_id: "7", pt2_group: "7"}
            exp_annotations:
              summary: A job went silent in the middle of a compile.
              description: 'train run 7: last heard from 1m 0s into a compile. Rank 1 on node1 failed first.'
              runbook: *runbook
              runbook_url: *runbook
              dashboard_url: http://127.0.0.1:3000/d/otel-pt2-run?var-job=train&var-run=7

  - name: names the killed rank, and not the one whose collective then failed
    input_series:
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '0 0'
      - series: 'pt2_job_size{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0", host_name="node0", pt2_job_next_rank="1"}'
        values: '2 2'
      - series: 'pt2_process_end{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0", pt2_process_outcome="lost_peer"}'
        values: '_ 1'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="1", instance="r7-1"}'
        values: '0 60'
      - series: 'pt2_job_size{job="train", pt2_job_id="7", pt2_rank="1", instance="r7-1", host_name="node1", pt2_job_next_rank="0"}'
        values: '2 2'
    alert_rule_test:
      - eval_time: 5m
        alertname: PT2DiedWhileCompiling
        exp_alerts:
          - exp_labels: {severity: info, job: train, pt2_job_id: "7", pt2_group: "7"}
            exp_annotations:
              summary: A job went silent in the middle of a compile.
              description: 'train run 7: last heard from 1m 0s into a compile. Rank 1 on node1 failed first.'
              runbook: *runbook
              runbook_url: *runbook
              dashboard_url: http://127.0.0.1:3000/d/otel-pt2-run?var-job=train&var-run=7

  - name: names nobody where the ranks stopped together
    input_series:
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '0 60'
      - series: 'pt2_job_size{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0", host_name="node0", pt2_job_next_rank="1"}'
        values: '2 2'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="1", instance="r7-1"}'
        values: '0 60'
      - series: 'pt2_job_size{job="train", pt2_job_id="7", pt2_rank="1", instance="r7-1", host_name="node1", pt2_job_next_rank="0"}'
        values: '2 2'
    alert_rule_test:
      - eval_time: 5m
        alertname: PT2DiedWhileCompiling
        exp_alerts:
          - exp_labels: {severity: info, job: train, pt2_job_id: "7", pt2_group: "7"}
            exp_annotations:
              summary: A job went silent in the middle of a compile.
              description: 'train run 7: last heard from 1m 0s into a compile. Which rank failed first is not known: see the launcher''s log.'
              runbook: *runbook
              runbook_url: *runbook
              dashboard_url: http://127.0.0.1:3000/d/otel-pt2-run?var-job=train&var-run=7

  - name: names nobody where a rank exited with an unknown status just then
    input_series:
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '0 60'
      - series: 'pt2_job_size{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0", host_name="node0", pt2_job_next_rank="1"}'
        values: '2 2'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="1", instance="r7-1"}'
        values: '0 0'
      - series: 'pt2_job_size{job="train", pt2_job_id="7", pt2_rank="1", instance="r7-1", host_name="node1", pt2_job_next_rank="0"}'
        values: '2 2'
      - series: 'pt2_process_end{job="train", pt2_job_id="7", pt2_rank="1", instance="r7-1", pt2_process_outcome="finished"}'
        values: '_ 1'
    alert_rule_test:
      - eval_time: 5m
        alertname: PT2DiedWhileCompiling
        exp_alerts:
          - exp_labels: {severity: info, job: train, pt2_job_id: "7", pt2_group: "7"}
            exp_annotations:
              summary: A job went silent in the middle of a compile.
              description: 'train run 7: last heard from 1m 0s into a compile. Which rank failed first is not known: see the launcher''s log.'
              runbook: *runbook
              runbook_url: *runbook
              dashboard_url: http://127.0.0.1:3000/d/otel-pt2-run?var-job=train&var-run=7

  - name: names nobody where the other rank never reported
    input_series:
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '0 60'
      - series: 'pt2_job_size{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0", host_name="node0", pt2_job_next_rank="1"}'
        values: '2 2'
    alert_rule_test:
      - eval_time: 5m
        alertname: PT2DiedWhileCompiling
        exp_alerts:
          - exp_labels: {severity: info, job: train, pt2_job_id: "7", pt2_group: "7"}
            exp_annotations:
              summary: A job went silent in the middle of a compile.
              description: 'train run 7: last heard from 1m 0s into a compile. Which rank failed first is not known: see the launcher''s log.'
              runbook: *runbook
              runbook_url: *runbook
              dashboard_url: http://127.0.0.1:3000/d/otel-pt2-run?var-job=train&var-run=7

  - name: keeps its labels to the end, though the age was sent later than the size
    input_series:
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7.0", instance="p"}'
        values: '0 60'
      - series: 'pt2_job_size{job="train", pt2_job_id="7.0", instance="p", host_name="node0", pt2_job_allocation="7"}'
        values: '1'
    alert_rule_test:
      - eval_time: 15m
        alertname: PT2DiedWhileCompiling
        exp_alerts:
          - exp_labels: {severity: info, job: train, pt2_job_id: "7.0", pt2_job_allocation: "7", pt2_group: "7"}
            exp_annotations:
              summary: A job went silent in the middle of a compile.
              description: 'train run 7.0: last heard from 1m 0s into a compile. It ran on node0.'
              runbook: *runbook
              runbook_url: *runbook
              dashboard_url: http://127.0.0.1:3000/d/otel-pt2-run?var-job=train&var-run=7.0
