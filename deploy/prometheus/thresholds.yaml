# Every setting of the rules. `otel-pt2 init-backend` makes the rules from this file.

grafana_url: http://127.0.0.1:3000 # where alerts link to; this one is the compose file's
runbook_url: "" # your copy of the manual's page on alerts; if empty, the runbook dashboard in Grafana
team_label: team # the resource attribute that names the team, as Prometheus spells it

evaluation_interval: 1m
window: 15m # how long an event counts as new, and so how long its alert fires
longest_gap: 1h # after a longer silence, a counter's old events count as new once
history: 7d # how far back earlier runs are compared
settle: 5m # how long ranks, or a hit rate, must stay apart before it alerts
silence: 3m # a process that sends nothing for this long is gone; three export intervals
restart_window: 3h # within which three starts that end in mid-compile are a loop
outage_runs: 10 # if so many runs go silent at once and no other is heard, none is said to have died

slow_compile_seconds: 300 # a bucket bound of pt2.compile.duration
stuck_compile_seconds: 600
storm_recompiles: 8 # on one rank within the window, after warm-up
late_cost_seconds: 1 # of compiling on one rank within the window, after warm-up

# For a job that keeps compiling, and so never ends its warm-up. Keep both above the window.
late_recompile_seconds: 1800 # of running outside the compiler
longest_warmup_seconds: 3600 # since its first compile

odd_ranks_reported: 8 # for each run
slow_rank_factor: 2
slow_rank_seconds: 60

earlier_runs_needed: 2
collapsed_hit_rate: 0.1
usual_hit_rate: 0.5
always_cold_starts: 3 # that compiled again what an earlier start had, with no warm one
always_cold_seconds: 600 # accelerator-seconds that those starts spent on it
regression_factor: 2
regression_seconds: 60
