# One notification for each incident. Add your integrations to the receivers `pager` and `tickets`:
# until then, nobody is told.

route:
  receiver: tickets
  # pt2_group is the scheduler's array or job, or else the run.
  group_by: [job, namespace, team, pt2_group]
  # Longer than a slow rank takes to become a stuck one, so that only the page is sent.
  group_wait: 10m
  group_interval: 30m
  repeat_interval: 24h
  routes:
    - matchers: [severity="critical"]
      receiver: pager
      group_wait: 30s
      repeat_interval: 4h
    - matchers: [severity="none"]
      receiver: nobody

inhibit_rules:
  # PT2Paged outlasts the page, and so also covers what follows from cancelling the job.
  - source_matchers: [alertname="PT2Paged"]
    target_matchers: [alertname=~"PT2.*", severity=~"warning|info"]
    equal: &incident [job, namespace, team, pt2_group]
  - source_matchers: [alertname="PT2RestartLoop"]
    target_matchers: [alertname=~"PT2RankMissing|PT2CompileStuck"]
    equal: *incident
  # Ranks that wait for a missing one inside a compile look stuck.
  - source_matchers: [alertname="PT2RankMissing"]
    target_matchers: [alertname="PT2CompileStuck"]
    equal: *incident

receivers:
  - name: pager # such as pagerduty_configs
  - name: tickets # such as slack_configs or webhook_configs
  - name: nobody
