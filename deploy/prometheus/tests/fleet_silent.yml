rule_files: [../rules.yml]

tests:
  - name: fires for ten runs that go silent at once, in place of their deaths, and clears
    input_series:
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="0", pt2_rank="0", instance="0"}'
        values: '0+60x5 _x6 0x9'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="1", pt2_rank="0", instance="1"}'
        values: '0+60x5 _x6 0x9'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="2", pt2_rank="0", instance="2"}'
        values: '0+60x5 _x6 0x9'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="3", pt2_rank="0", instance="3"}'
        values: '0+60x5 _x6 0x9'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="4", pt2_rank="0", instance="4"}'
        values: '0+60x5 _x6 0x9'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="5", pt2_rank="0", instance="5"}'
        values: '0+60x5 _x6 0x9'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="6", pt2_rank="0", instance="6"}'
        values: '0+60x5 _x6 0x9'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="7", pt2_rank="0", instance="7"}'
        values: '0+60x5 _x6 0x9'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="8", pt2_rank="0", instance="8"}'
        values: '0+60x5 _x6 0x9'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="9", pt2_rank="0", instance="9"}'
        values: '0+60x5 _x6 0x9'
    alert_rule_test:
      - {eval_time: 7m, alertname: PT2FleetSilent, exp_alerts: []}
      - eval_time: 8m
        alertname: PT2FleetSilent
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: No compile telemetry is arriving.
              description: 10 runs went silent at once, and no other is heard.
              runbook: &runbook http://127.0.0.1:3000/d/otel-pt2-runbook?viewPanel=216737
              runbook_url: *runbook
              dashboard_url: http://127.0.0.1:3000/d/otel-pt2-fleet
      - {eval_time: 8m, alertname: PT2DiedWhileCompiling, exp_alerts: []}
      - {eval_time: 11m, alertname: PT2DiedWhileCompiling, exp_alerts: []}
      - {eval_time: 13m, alertname: PT2FleetSilent, exp_alerts: []}

  - name: quiet for a small fleet
    input_series:
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="0", pt2_rank="0", instance="0"}'
        values: '0x5'
      - series: 'pt2_compile_active_age_seconds{job="train", pt2_job_id="1", pt2_rank="0", instance="1"}'
        values: '0x5'
    alert_rule_test:
      - {eval_time: 9m, alertname: PT2FleetSilent, exp_alerts: []}
