rule_files: [../rules.yml]

tests:
  - name: fires for a rank that never reported, and clears when the job ends
    input_series:
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '0x10'
      - series: 'pt2_job_size{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '4x10'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="1", instance="r7-1"}'
        values: '0x10'
      - series: 'pt2_job_size{job="train", pt2_job_id="7", pt2_rank="1", instance="r7-1"}'
        values: '4x10'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="2", instance="r7-2"}'
        values: '0x10'
      - series: 'pt2_job_size{job="train", pt2_job_id="7", pt2_rank="2", instance="r7-2"}'
        values: '4x10'
    alert_rule_test:
      - {eval_time: 4m, alertname: PT2RankMissing, exp_alerts: []}
      - eval_time: 5m
        alertname: PT2RankMissing
        exp_alerts:
          - exp_labels: {severity: critical, job: train, pt2_job_id: "7", pt2_group: "7"}
            exp_annotations:
              summary: A rank is not reporting, while the others are.
              description: 'train run 7: 1 rank(s) missing.'
              runbook: &runbook http://127.0.0.1:3000/d/otel-pt2-runbook?viewPanel=785837
              runbook_url: *runbook
              dashboard_url: http://127.0.0.1:3000/d/otel-pt2-run?var-job=train&var-run=7
      - {eval_time: 14m, alertname: PT2RankMissing, exp_alerts: []}

  - name: names a rank that went silent
    input_series:
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '0x40'
      - series: 'pt2_job_size{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '2x40'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="1", instance="r7-1"}'
        values: '0x20'
      - series: 'pt2_job_size{job="train", pt2_job_id="7", pt2_rank="1", instance="r7-1"}'
        values: '2x20'
    alert_rule_test:
      - {eval_time: 27m, alertname: PT2RankMissing, exp_alerts: []}
      - eval_time: 28m
        alertname: PT2RankMissing
        exp_alerts:
          - exp_labels: {severity: critical, job: train, pt2_job_id: "7", pt2_group: "7"}
            exp_annotations:
              summary: A rank is not reporting, while the others are.
              description: 'train run 7: 1 rank(s) missing. Rank 1 went silent.'
              runbook: *runbook
              runbook_url: *runbook
              dashboard_url: http://127.0.0.1:3000/d/otel-pt2-run?var-job=train&var-run=7

  - name: quiet for a first rank that outlives the others
    input_series:
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '0x30'
      - series: 'pt2_job_size{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '4x30'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="1", instance="r7-1"}'
        values: '0x5'
      - series: 'pt2_job_size{job="train", pt2_job_id="7", pt2_rank="1", instance="r7-1"}'
        values: '4x5'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="2", instance="r7-2"}'
        values: '0x5'
      - series: 'pt2_job_size{job="train", pt2_job_id="7", pt2_rank="2", instance="r7-2"}'
        values: '4x5'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="3", instance="r7-3"}'
        values: '0x5'
      - series: 'pt2_job_size{job="train", pt2_job_id="7", pt2_rank="3", instance="r7-3"}'
        values: '4x5'
    alert_rule_test:
      - {eval_time: 20m, alertname: PT2RankMissing, exp_alerts: []}

  - name: quiet for an elastic restart with fewer ranks
    input_series:
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '0x5'
      - series: 'pt2_job_size{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '3x5'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="1", instance="r7-1"}'
        values: '0x5'
      - series: 'pt2_job_size{job="train", pt2_job_id="7", pt2_rank="1", instance="r7-1"}'
        values: '3x5'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="2", instance="r7-2"}'
        values: '0x5'
      - series: 'pt2_job_size{job="train", pt2_job_id="7", pt2_rank="2", instance="r7-2"}'
        values: '3x5'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="0", instance="again-0"}'
        values: '_x6 0x20'
      - series: 'pt2_job_size{job="train", pt2_job_id="7", pt2_rank="0", instance="again-0"}'
        values: '_x6 2x20'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="1", instance="again-1"}'
        values: '_x6 0x20'
      - series: 'pt2_job_size{job="train", pt2_job_id="7", pt2_rank="1", instance="again-1"}'
        values: '_x6 2x20'
    alert_rule_test:
      - {eval_time: 8m, alertname: PT2RankMissing, exp_alerts: []}
      - {eval_time: 13m, alertname: PT2RankMissing, exp_alerts: []}
      - {eval_time: 20m, alertname: PT2RankMissing, exp_alerts: []}

  - name: quiet for replicas that come and go
    input_series:
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '0x5'
      - series: 'pt2_job_size{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '1x5'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="0", instance="other"}'
        values: '0x20'
      - series: 'pt2_job_size{job="train", pt2_job_id="7", pt2_rank="0", instance="other"}'
        values: '1x20'
    alert_rule_test:
      - {eval_time: 15m, alertname: PT2RankMissing, exp_alerts: []}

  - name: names a rank that left before its first compile, with its host
    input_series:
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '0x20'
      - series: 'pt2_job_size{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0", host_name="node0", pt2_job_next_rank="1"}'
        values: '2x20'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="1", instance="r7-1"}'
        values: '0'
      - series: 'pt2_job_size{job="train", pt2_job_id="7", pt2_rank="1", instance="r7-1", host_name="node1", pt2_job_next_rank="0"}'
        values: '2'
      - series: 'pt2_process_end{job="train", pt2_job_id="7", pt2_rank="1", instance="r7-1", pt2_process_outcome="early"}'
        values: '1'
    alert_rule_test:
      - eval_time: 9m
        alertname: PT2RankMissing
        exp_alerts:
          - exp_labels: {severity: critical, job: train, pt2_job_id: "7", pt2_group: "7"}
            exp_annotations:
              summary: A rank is not reporting, while the others are.
              description: 'train run 7: 1 rank(s) missing. Rank 1 on node1 went silent.'
              runbook: *runbook
              runbook_url: *runbook
              dashboard_url: http://127.0.0.1:3000/d/otel-pt2-run?var-job=train&var-run=7

  - name: names a rank that never reported, by its neighbour
    input_series:
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="1", instance="r7-1"}'
        values: '0x20'
      - series: 'pt2_job_size{job="train", pt2_job_id="7", pt2_rank="1", instance="r7-1", host_name="node1", pt2_job_next_rank="2"}'
        values: '3x20'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="2", instance="r7-2"}'
        values: '0x20'
      - series: 'pt2_job_size{job="train", pt2_job_id="7", pt2_rank="2", instance="r7-2", host_name="node2", pt2_job_next_rank="0"}'
        values: '3x20'
    alert_rule_test:
      - eval_time: 6m
        alertname: PT2RankMissing
        exp_alerts:
          - exp_labels: {severity: critical, job: train, pt2_job_id: "7", pt2_group: "7"}
            exp_annotations:
              summary: A rank is not reporting, while the others are.
              description: 'train run 7: 1 rank(s) missing. Rank 0 has not been heard from.'
              runbook: *runbook
              runbook_url: *runbook
              dashboard_url: http://127.0.0.1:3000/d/otel-pt2-run?var-job=train&var-run=7

  - name: leaves out a rank whose collective failed
    input_series:
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0"}'
        values: '0x20'
      - series: 'pt2_job_size{job="train", pt2_job_id="7", pt2_rank="0", instance="r7-0", host_name="node0", pt2_job_next_rank="1"}'
        values: '4x20'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="1", instance="r7-1"}'
        values: '0x20'
      - series: 'pt2_job_size{job="train", pt2_job_id="7", pt2_rank="1", instance="r7-1", host_name="node1", pt2_job_next_rank="2"}'
        values: '4x20'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="2", instance="r7-2"}'
        values: '0 0'
      - series: 'pt2_job_size{job="train", pt2_job_id="7", pt2_rank="2", instance="r7-2", host_name="node2", pt2_job_next_rank="3"}'
        values: '4 4'
      - series: 'pt2_process_end{job="train", pt2_job_id="7", pt2_rank="2", instance="r7-2", pt2_process_outcome="lost_peer"}'
        values: '_ 1'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="3", instance="r7-3"}'
        values: '0 0'
      - series: 'pt2_job_size{job="train", pt2_job_id="7", pt2_rank="3", instance="r7-3", host_name="node3", pt2_job_next_rank="0"}'
        values: '4 4'
    alert_rule_test:
      - eval_time: 10m
        alertname: PT2RankMissing
        exp_alerts:
          - exp_labels: {severity: critical, job: train, pt2_job_id: "7", pt2_group: "7"}
            exp_annotations:
              summary: A rank is not reporting, while the others are.
              description: 'train run 7: 2 rank(s) missing. Rank 3 on node3 went silent.'
              runbook: *runbook
              runbook_url: *runbook
              dashboard_url: http://127.0.0.1:3000/d/otel-pt2-run?var-job=train&var-run=7
