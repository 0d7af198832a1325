# Generated from thresholds.yaml. Change that, and run `otel-pt2 init-backend` again.
groups:
- name: otel-pt2
  interval: 1m
  rules:
  - record: instance:pt2_job_size:max
    expr: |-
      (
        topk by (job, pt2_job_id, pt2_rank, instance, process_pid) (1,
          max by (job, pt2_job_id, pt2_rank, instance, process_pid, pt2_job_allocation, pt2_job_array, pt2_job_array_task, host_name, pt2_torch_version) (last_over_time(pt2_job_size[1080s])) and on (job, pt2_job_id, pt2_rank, instance, process_pid) last_over_time(pt2_compile_active_age_seconds[15m])
        )
        or on (job, pt2_job_id, pt2_rank, instance, process_pid) group by (job, pt2_job_id, pt2_rank, instance, process_pid) (last_over_time(pt2_compile_active_age_seconds[15m]))
      ) * on (job, instance) group_left (namespace, team, k8s_node_name) (
        sgn(topk by (job, instance) (1, sum by (job, instance, namespace, team, k8s_node_name) (
          label_replace(
            label_replace(
              label_replace(
                count_over_time(target_info[15m]),
                "namespace", "$1", "job", "([^/]+)/.+"
              ),
              "namespace", "$1", "k8s_namespace_name", "(.+)"
            ),
            "team", "$1", "team", "(.*)"
          )
        )))
        or on (job, instance) group by (job, instance) (last_over_time(pt2_compile_active_age_seconds[15m]))
      )
  - record: instance:pt2_spent_seconds:sum
    expr: |-
      sum by (job, pt2_job_id, pt2_rank, instance, process_pid) (
        last_over_time(pt2_compile_duration_seconds_sum{pt2_compile_kind!="other"}[15m])
        or last_over_time(pt2_compile_active_age_seconds[15m])
      )
  - record: instance:pt2_finding_seconds:sum
    expr: sum by (job, pt2_job_id, pt2_rank, instance, process_pid, pt2_finding_rule, pt2_finding_place,
      pt2_finding_fingerprint) (last_over_time(pt2_finding_time_seconds_total[15m]))
  - record: run:pt2_finding_seconds:max
    expr: |-
      max by (job, namespace, team, pt2_job_id, pt2_finding_rule, pt2_finding_place, pt2_finding_fingerprint) (
        (
          instance:pt2_finding_seconds:sum
        ) * on (job, pt2_job_id, pt2_rank, instance, process_pid) group_left (namespace, team) sgn(instance:pt2_job_size:max)
      )
  - record: fleet:pt2_runs:silenced
    expr: |-
      count(group by (job, namespace, team, pt2_job_id) (
        last_over_time(instance:pt2_heard:timestamp[15m]) > scalar(max(last_over_time(instance:pt2_heard:timestamp[15m]))) - 60
        unless on (job, pt2_job_id, pt2_rank, instance, process_pid) last_over_time(pt2_process_end[15m])
      )) >= 10
      and time() - max(last_over_time(instance:pt2_heard:timestamp[15m])) > 120
  - record: fleet:pt2_silent_since:timestamp
    expr: max(last_over_time(instance:pt2_heard:timestamp[15m])) and fleet:pt2_runs:silenced
  - record: instance:pt2_heard:timestamp
    expr: |-
      (
        max by (job, pt2_job_id, pt2_rank, instance, process_pid) (timestamp(pt2_compile_active_age_seconds))
      ) * on (job, pt2_job_id, pt2_rank, instance, process_pid) group_left (namespace, team, pt2_job_allocation) sgn(instance:pt2_job_size:max) and on (job, pt2_job_id, pt2_rank, instance, process_pid) instance:pt2_job_size:max{pt2_job_allocation!=""}
      or on (job, pt2_job_id, pt2_rank, instance, process_pid) label_replace(
        (
          max by (job, pt2_job_id, pt2_rank, instance, process_pid) (timestamp(pt2_compile_active_age_seconds))
        ) * on (job, pt2_job_id, pt2_rank, instance, process_pid) group_left (namespace, team, pt2_job_allocation) sgn(instance:pt2_job_size:max),
        "pt2_job_allocation", "$1", "pt2_job_id", "(.*)"
      )
  - record: instance:pt2_lost_in_outage:timestamp
    expr: last_over_time(instance:pt2_heard:timestamp[15m]) and abs(last_over_time(instance:pt2_heard:timestamp[15m])
      - scalar(last_over_time(fleet:pt2_silent_since:timestamp[3m]))) < 120
  - record: instance:pt2_began:timestamp
    expr: |-
      last_over_time(instance:pt2_began:timestamp[1h]) and instance:pt2_heard:timestamp
      or instance:pt2_heard:timestamp - on (job, pt2_job_id, pt2_rank, instance, process_pid) group_left () sum by (job, pt2_job_id, pt2_rank, instance, process_pid) ({__name__=~"pt2_compile_active_age_seconds|pt2_compile_warmup_time_seconds"})
  - record: run:pt2_restarted:timestamp
    expr: |-
      max by (job, namespace, team, pt2_job_allocation) (
        last_over_time(instance:pt2_began:timestamp[15m])
        > on (job, namespace, team, pt2_job_allocation, pt2_rank) group_left () min by (job, namespace, team, pt2_job_allocation, pt2_rank) (last_over_time(instance:pt2_heard:timestamp[15m]))
      )
      or last_over_time(run:pt2_restarted:timestamp[1h]) and on (job, namespace, team, pt2_job_allocation) last_over_time(instance:pt2_heard:timestamp[15m])
  - record: instance:pt2_whereabouts:timestamp
    expr: |-
      timestamp(pt2_compile_active_phase_seconds) + 0.1
      > on (job, pt2_job_id, pt2_rank, instance, process_pid) group_left () max by (job, pt2_job_id, pt2_rank, instance, process_pid) (last_over_time(instance:pt2_heard:timestamp[15m]))
  - record: instance:pt2_compile_age_seconds:max
    expr: |-
      (
        (
          max by (job, pt2_job_id, pt2_rank, instance, process_pid) (
            last_over_time(pt2_compile_active_age_seconds[3m]) > 0
          )
        ) * on (job, pt2_job_id, pt2_rank, instance, process_pid) group_left (namespace, team) sgn(instance:pt2_job_size:max)
      ) * on (job, pt2_job_id, pt2_rank, instance, process_pid) group_left (pt2_compiling_name, pt2_compiling_place, pt2_phase_name) (
        group by (job, pt2_job_id, pt2_rank, instance, process_pid, pt2_compiling_name, pt2_compiling_place, pt2_phase_name) (
          topk by (job, pt2_job_id, pt2_rank, instance, process_pid) (1, (
            last_over_time(instance:pt2_whereabouts:timestamp[15m]) + 0.1
            > on (job, pt2_job_id, pt2_rank, instance, process_pid) group_left () max by (job, pt2_job_id, pt2_rank, instance, process_pid) (last_over_time(instance:pt2_heard:timestamp[15m]))
          ))
        )
        or on (job, pt2_job_id, pt2_rank, instance, process_pid) sgn(instance:pt2_job_size:max)
      )
  - record: instance:pt2_killed_compile_seconds:max
    expr: |-
      (
        (
          max by (job, pt2_job_id, pt2_rank, instance, process_pid) (
            last_over_time(pt2_compile_active_age_seconds[15m]) >= 1 unless last_over_time(pt2_compile_active_age_seconds[3m])
            unless on (job, pt2_job_id, pt2_rank, instance, process_pid) (last_over_time(instance:pt2_lost_in_outage:timestamp[15m]) == last_over_time(instance:pt2_heard:timestamp[15m]))
            unless on (job, pt2_job_id, pt2_rank, instance, process_pid) (last_over_time(instance:pt2_heard:timestamp[15m]) < on (job, namespace, team, pt2_job_allocation) group_left () run:pt2_restarted:timestamp)
          )
        ) * on (job, pt2_job_id, pt2_rank, instance, process_pid) group_left (namespace, team) sgn(instance:pt2_job_size:max)
      ) * on (job, pt2_job_id, pt2_rank, instance, process_pid) group_left (pt2_compiling_name, pt2_compiling_place, pt2_phase_name) (
        group by (job, pt2_job_id, pt2_rank, instance, process_pid, pt2_compiling_name, pt2_compiling_place, pt2_phase_name) (
          topk by (job, pt2_job_id, pt2_rank, instance, process_pid) (1, (
            last_over_time(instance:pt2_whereabouts:timestamp[15m]) + 0.1
            > on (job, pt2_job_id, pt2_rank, instance, process_pid) group_left () max by (job, pt2_job_id, pt2_rank, instance, process_pid) (last_over_time(instance:pt2_heard:timestamp[15m]))
          ))
        )
        or on (job, pt2_job_id, pt2_rank, instance, process_pid) sgn(instance:pt2_job_size:max)
      )
  - record: instance:pt2_cut_short:timestamp
    expr: |-
      last_over_time(instance:pt2_heard:timestamp[3h]) and on (job, pt2_job_id, pt2_rank, instance, process_pid) (
        last_over_time(pt2_compile_active_age_seconds[3h]) >= 1 unless last_over_time(pt2_compile_active_age_seconds[3m])
        unless on (job, pt2_job_id, pt2_rank, instance, process_pid) (last_over_time(instance:pt2_lost_in_outage:timestamp[3h]) == last_over_time(instance:pt2_heard:timestamp[3h]))
        or last_over_time(pt2_process_end{pt2_process_outcome="interrupted"}[3h])
      )
  - record: instance:pt2_cut_short_began:timestamp
    expr: |-
      (last_over_time(instance:pt2_began:timestamp[3h]) and instance:pt2_cut_short:timestamp)
      > on (job, namespace, team, pt2_job_allocation, pt2_rank) group_left () (
        max by (job, namespace, team, pt2_job_allocation, pt2_rank) (
          last_over_time(instance:pt2_began:timestamp[3h]) unless instance:pt2_cut_short:timestamp
          unless on (job, pt2_job_id, pt2_rank, instance, process_pid) (
            last_over_time(pt2_compile_active_age_seconds[3m])
            unless on (job, pt2_job_id, pt2_rank, instance, process_pid) last_over_time(pt2_process_end[3m])
            unless on (job, pt2_job_id, pt2_rank, instance, process_pid) last_over_time(pt2_startup_time_seconds[3m])
          )
        )
        or max by (job, namespace, team, pt2_job_allocation, pt2_rank) (instance:pt2_cut_short:timestamp) - Inf
      )
  - record: run:pt2_starts_cut_short:count
    expr: |-
      (
        sgn(run:pt2_starts_cut_short:count)
        or on (job, namespace, team, pt2_job_allocation) group by (job, namespace, team, pt2_job_allocation, pt2_job_id) (
          sgn(topk by (job, namespace, team, pt2_job_allocation) (1, (
            (instance:pt2_cut_short:timestamp and instance:pt2_cut_short_began:timestamp) and on (job, namespace, team, pt2_job_allocation, pt2_rank) (
              instance:pt2_cut_short_began:timestamp > on (job, namespace, team, pt2_job_allocation, pt2_rank) group_left () min by (job, namespace, team, pt2_job_allocation, pt2_rank) (instance:pt2_cut_short:timestamp and instance:pt2_cut_short_began:timestamp)
              and (instance:pt2_cut_short:timestamp and instance:pt2_cut_short_began:timestamp) < on (job, namespace, team, pt2_job_allocation, pt2_rank) group_left () max by (job, namespace, team, pt2_job_allocation, pt2_rank) (instance:pt2_cut_short_began:timestamp)
            )
            and on (job, namespace, team, pt2_job_allocation, pt2_rank) last_over_time(instance:pt2_heard:timestamp[15m]) > time() - 900
          )))
        )
      ) * on (job, namespace, team, pt2_job_allocation) group_left () max by (job, namespace, team, pt2_job_allocation) (count by (job, namespace, team, pt2_job_allocation, pt2_rank) (instance:pt2_cut_short_began:timestamp) and on (job, namespace, team, pt2_job_allocation, pt2_rank) (
        (instance:pt2_cut_short:timestamp and instance:pt2_cut_short_began:timestamp) and on (job, namespace, team, pt2_job_allocation, pt2_rank) (
          instance:pt2_cut_short_began:timestamp > on (job, namespace, team, pt2_job_allocation, pt2_rank) group_left () min by (job, namespace, team, pt2_job_allocation, pt2_rank) (instance:pt2_cut_short:timestamp and instance:pt2_cut_short_began:timestamp)
          and (instance:pt2_cut_short:timestamp and instance:pt2_cut_short_began:timestamp) < on (job, namespace, team, pt2_job_allocation, pt2_rank) group_left () max by (job, namespace, team, pt2_job_allocation, pt2_rank) (instance:pt2_cut_short_began:timestamp)
        )
        and on (job, namespace, team, pt2_job_allocation, pt2_rank) last_over_time(instance:pt2_heard:timestamp[15m]) > time() - 900
      ))
  - record: run:pt2_scheduled:info
    expr: |-
      topk by (job, namespace, team, pt2_job_id) (1, group by (job, namespace, team, pt2_job_id, pt2_job_allocation, pt2_job_array, pt2_job_array_task) (instance:pt2_job_size:max))
      or on (job, namespace, team, pt2_job_id) run:pt2_scheduled:info and on (job, namespace, team, pt2_job_id) run:pt2_starts_cut_short:count
  - record: run:pt2_ranks:live
    expr: |-
      count by (job, namespace, team, pt2_job_id) (group by (job, namespace, team, pt2_job_id, pt2_rank) (
        instance:pt2_job_size:max{pt2_rank!=""} > 1
        and on (job, pt2_job_id, pt2_rank, instance, process_pid) last_over_time(pt2_compile_active_age_seconds[3m])
        unless on (job, pt2_job_id, pt2_rank, instance, process_pid) last_over_time(pt2_process_end[3m])
      ))
  - record: run:pt2_ranks:expected
    expr: |-
      max by (job, namespace, team, pt2_job_id) (
        instance:pt2_job_size:max{pt2_rank!=""} > 1
        and on (job, pt2_job_id, pt2_rank, instance, process_pid) last_over_time(pt2_compile_active_age_seconds[3m])
        unless on (job, pt2_job_id, pt2_rank, instance, process_pid) last_over_time(pt2_process_end[3m])
      )
  - record: rank:pt2_finished:timestamp
    expr: |-
      (
        max by (job, namespace, team, pt2_job_id, pt2_job_allocation, pt2_rank) (
          topk by (job, namespace, team, pt2_job_id, pt2_job_allocation, pt2_rank) (1, last_over_time(instance:pt2_heard:timestamp{pt2_rank!=""}[15m]))
          and on (job, pt2_job_id, pt2_rank, instance, process_pid) (last_over_time(pt2_process_end{pt2_process_outcome="finished"}[15m]) or (last_over_time(instance:pt2_lost_in_outage:timestamp[15m]) == last_over_time(instance:pt2_heard:timestamp[15m])))
        )
        or last_over_time(rank:pt2_finished:timestamp[1h]) unless on (job, namespace, team, pt2_job_id, pt2_job_allocation, pt2_rank) instance:pt2_heard:timestamp
      ) and on (job, namespace, team, pt2_job_id) run:pt2_ranks:live
  - record: run:pt2_ranks:missing
    expr: |-
      run:pt2_ranks:expected
      - count by (job, namespace, team, pt2_job_id) (group by (job, namespace, team, pt2_job_id, pt2_rank) (
        instance:pt2_job_size:max{pt2_rank!=""} > 1
        and on (job, pt2_job_id, pt2_rank, instance, process_pid) last_over_time(pt2_compile_active_age_seconds[3m])
        or rank:pt2_finished:timestamp unless (
          rank:pt2_finished:timestamp < on (job, namespace, team, pt2_job_allocation) group_left () run:pt2_restarted:timestamp
          and rank:pt2_finished:timestamp < on (job, namespace, team, pt2_job_id) group_left () min by (job, namespace, team, pt2_job_id) (instance:pt2_began:timestamp and on (job, pt2_job_id, pt2_rank, instance, process_pid) (
            instance:pt2_job_size:max{pt2_rank!=""} > 1
            and on (job, pt2_job_id, pt2_rank, instance, process_pid) last_over_time(pt2_compile_active_age_seconds[3m])
            unless on (job, pt2_job_id, pt2_rank, instance, process_pid) last_over_time(pt2_process_end[3m])
          ))
        )
      )) > 0
  - record: instance:pt2_failed_first:timestamp
    expr: |-
      bottomk by (job, namespace, team, pt2_job_id) (1, (last_over_time(instance:pt2_heard:timestamp[15m]) >= on (job, namespace, team, pt2_job_allocation) group_left () max by (job, namespace, team, pt2_job_allocation) (last_over_time(instance:pt2_began:timestamp[3h]) and instance:pt2_cut_short:timestamp and last_over_time(instance:pt2_heard:timestamp[15m]))) and on (job, pt2_job_id, pt2_rank, instance, process_pid) last_over_time(pt2_process_end{pt2_process_outcome=~"failed|early"}[15m]))
      or on (job, namespace, team, pt2_job_id) (
        bottomk by (job, namespace, team, pt2_job_id) (1, (last_over_time(instance:pt2_heard:timestamp[15m]) >= on (job, namespace, team, pt2_job_allocation) group_left () max by (job, namespace, team, pt2_job_allocation) (last_over_time(instance:pt2_began:timestamp[3h]) and instance:pt2_cut_short:timestamp and last_over_time(instance:pt2_heard:timestamp[15m]))) and instance:pt2_cut_short:timestamp)
        and on (job, namespace, team, pt2_job_id) count by (job, namespace, team, pt2_job_id) (
          abs((
            (last_over_time(instance:pt2_heard:timestamp[15m]) >= on (job, namespace, team, pt2_job_allocation) group_left () max by (job, namespace, team, pt2_job_allocation) (last_over_time(instance:pt2_began:timestamp[3h]) and instance:pt2_cut_short:timestamp and last_over_time(instance:pt2_heard:timestamp[15m]))) and instance:pt2_cut_short:timestamp
            or (last_over_time(instance:pt2_heard:timestamp[15m]) >= on (job, namespace, team, pt2_job_allocation) group_left () max by (job, namespace, team, pt2_job_allocation) (last_over_time(instance:pt2_began:timestamp[3h]) and instance:pt2_cut_short:timestamp and last_over_time(instance:pt2_heard:timestamp[15m]))) and on (job, pt2_job_id, pt2_rank, instance, process_pid) last_over_time(pt2_process_end{pt2_process_outcome=~"finished"}[15m])
          ) - on (job, namespace, team, pt2_job_id) group_left () min by (job, namespace, team, pt2_job_id) ((last_over_time(instance:pt2_heard:timestamp[15m]) >= on (job, namespace, team, pt2_job_allocation) group_left () max by (job, namespace, team, pt2_job_allocation) (last_over_time(instance:pt2_began:timestamp[3h]) and instance:pt2_cut_short:timestamp and last_over_time(instance:pt2_heard:timestamp[15m]))) and instance:pt2_cut_short:timestamp)) < 60
        ) == 1
        unless on (job, namespace, team, pt2_job_id) 0 < (max by (job, namespace, team, pt2_job_id) (instance:pt2_job_size:max) - count by (job, namespace, team, pt2_job_id) (group by (job, namespace, team, pt2_job_id, pt2_rank) (instance:pt2_job_size:max))) <= count by (job, namespace, team, pt2_job_id) (group by (job, namespace, team, pt2_job_id, pt2_rank) (instance:pt2_job_size:max))
      )
  - record: instance:pt2_compiles:new
    expr: |-
      (
        sum by (job, pt2_job_id, pt2_rank, instance, process_pid) (
          (last_over_time(pt2_compile_duration_seconds_count{pt2_compile_kind!="other"}[15m]) - last_over_time(pt2_compile_duration_seconds_count{pt2_compile_kind!="other"}[1h] offset 15m) >= 0)
          or last_over_time(pt2_compile_duration_seconds_count{pt2_compile_kind!="other"}[15m])
        ) > 0
      ) * on (job, pt2_job_id, pt2_rank, instance, process_pid) group_left (namespace, team) sgn(instance:pt2_job_size:max)
  - record: instance:pt2_failed_compiles:new
    expr: |-
      (
        sum by (job, pt2_job_id, pt2_rank, instance, process_pid) (
          (last_over_time(pt2_compile_duration_seconds_count{pt2_compile_outcome="error"}[15m]) - last_over_time(pt2_compile_duration_seconds_count{pt2_compile_outcome="error"}[1h] offset 15m) >= 0)
          or last_over_time(pt2_compile_duration_seconds_count{pt2_compile_outcome="error"}[15m])
        ) > 0
      ) * on (job, pt2_job_id, pt2_rank, instance, process_pid) group_left (namespace, team) sgn(instance:pt2_job_size:max)
  - record: instance:pt2_compile_seconds:new
    expr: |-
      (
        sum by (job, pt2_job_id, pt2_rank, instance, process_pid) (
          (last_over_time(pt2_compile_duration_seconds_sum{pt2_compile_kind!="other"}[15m]) - last_over_time(pt2_compile_duration_seconds_sum{pt2_compile_kind!="other"}[1h] offset 15m) >= 0)
          or last_over_time(pt2_compile_duration_seconds_sum{pt2_compile_kind!="other"}[15m])
        ) > 0
      ) * on (job, pt2_job_id, pt2_rank, instance, process_pid) group_left (namespace, team) sgn(instance:pt2_job_size:max)
  - record: instance:pt2_late_compiles:new
    expr: |-
      (
        sum by (job, pt2_job_id, pt2_rank, instance, process_pid) (
          (last_over_time(pt2_compile_late_total[15m]) - last_over_time(pt2_compile_late_total[1h] offset 15m) >= 0)
          or last_over_time(pt2_compile_late_total[15m])
        ) > 0
      ) * on (job, pt2_job_id, pt2_rank, instance, process_pid) group_left (namespace, team) sgn(instance:pt2_job_size:max)
  - record: instance:pt2_late_compile_seconds:new
    expr: |-
      (
        sum by (job, pt2_job_id, pt2_rank, instance, process_pid) (
          (last_over_time(pt2_compile_late_time_seconds_total[15m]) - last_over_time(pt2_compile_late_time_seconds_total[1h] offset 15m) >= 0)
          or last_over_time(pt2_compile_late_time_seconds_total[15m])
        ) > 0
      ) * on (job, pt2_job_id, pt2_rank, instance, process_pid) group_left (namespace, team) sgn(instance:pt2_job_size:max)
  - record: instance:pt2_unexpected_compile_seconds:new
    expr: |-
      (
        sum by (job, pt2_job_id, pt2_rank, instance, process_pid) (
          (last_over_time(pt2_compile_late_unexpected_time_seconds_total[15m]) - last_over_time(pt2_compile_late_unexpected_time_seconds_total[1h] offset 15m) >= 0)
          or last_over_time(pt2_compile_late_unexpected_time_seconds_total[15m])
        ) > 0
      ) * on (job, pt2_job_id, pt2_rank, instance, process_pid) group_left (namespace, team) sgn(instance:pt2_job_size:max)
  - record: instance:pt2_late_cudagraph_skips:new
    expr: |-
      (
        sum by (job, pt2_job_id, pt2_rank, instance, process_pid) (
          (last_over_time(pt2_cudagraph_skips_total{pt2_compile_late="true"}[15m]) - last_over_time(pt2_cudagraph_skips_total{pt2_compile_late="true"}[1h] offset 15m) >= 0)
          or last_over_time(pt2_cudagraph_skips_total{pt2_compile_late="true"}[15m])
        ) > 0
      ) * on (job, pt2_job_id, pt2_rank, instance, process_pid) group_left (namespace, team) sgn(instance:pt2_job_size:max)
  - record: instance:pt2_recompiles:new
    expr: |-
      (
        sum by (job, pt2_job_id, pt2_rank, instance, process_pid) (
          (last_over_time(pt2_recompiles_total[15m]) - last_over_time(pt2_recompiles_total[1h] offset 15m) >= 0)
          or last_over_time(pt2_recompiles_total[15m])
        ) > 0
      ) * on (job, pt2_job_id, pt2_rank, instance, process_pid) group_left (namespace, team) sgn(instance:pt2_job_size:max)
  - record: instance:pt2_recompile_limit_hits:new
    expr: |-
      (
        sum by (job, pt2_job_id, pt2_rank, instance, process_pid) (
          (last_over_time(pt2_recompile_limit_hits_total[15m]) - last_over_time(pt2_recompile_limit_hits_total[1h] offset 15m) >= 0)
          or last_over_time(pt2_recompile_limit_hits_total[15m])
        ) > 0
      ) * on (job, pt2_job_id, pt2_rank, instance, process_pid) group_left (namespace, team) sgn(instance:pt2_job_size:max)
  - record: instance:pt2_bridge_errors:new
    expr: |-
      (
        sum by (job, pt2_job_id, pt2_rank, instance, process_pid) (
          (last_over_time(pt2_bridge_errors_total[15m]) - last_over_time(pt2_bridge_errors_total[1h] offset 15m) >= 0)
          or last_over_time(pt2_bridge_errors_total[15m])
        ) > 0
      ) * on (job, pt2_job_id, pt2_rank, instance, process_pid) group_left (namespace, team) sgn(instance:pt2_job_size:max)
  - record: instance:pt2_bridge_dropped:new
    expr: |-
      (
        sum by (job, pt2_job_id, pt2_rank, instance, process_pid) (
          (last_over_time(pt2_bridge_dropped_total[15m]) - last_over_time(pt2_bridge_dropped_total[1h] offset 15m) >= 0)
          or last_over_time(pt2_bridge_dropped_total[15m])
        ) > 0
      ) * on (job, pt2_job_id, pt2_rank, instance, process_pid) group_left (namespace, team) sgn(instance:pt2_job_size:max)
  - record: instance:pt2_slow_compiles:new
    expr: |-
      instance:pt2_compiles:new - (
        sum by (job, pt2_job_id, pt2_rank, instance, process_pid) (
          (last_over_time(pt2_compile_duration_seconds_bucket{pt2_compile_kind!="other", le=~"300(\\.0)?"}[15m]) - last_over_time(pt2_compile_duration_seconds_bucket{pt2_compile_kind!="other", le=~"300(\\.0)?"}[1h] offset 15m) >= 0)
          or last_over_time(pt2_compile_duration_seconds_bucket{pt2_compile_kind!="other", le=~"300(\\.0)?"}[15m])
        )
      ) * on (job, pt2_job_id, pt2_rank, instance, process_pid) group_left (namespace, team) sgn(instance:pt2_job_size:max) > 0
  - record: run:pt2_compiles:new
    expr: sum by (job, namespace, team, pt2_job_id) (instance:pt2_compiles:new)
  - record: instance:pt2_compile_seconds:sum
    expr: |-
      (
        sum by (job, pt2_job_id, pt2_rank, instance, process_pid) (last_over_time(pt2_compile_duration_seconds_sum{pt2_compile_kind!="other"}[15m]))
      ) * on (job, pt2_job_id, pt2_rank, instance, process_pid) group_left (namespace, team) sgn(instance:pt2_job_size:max)
      and on (job, namespace, team, pt2_job_id) run:pt2_compiles:new
  - record: run:pt2_compile_seconds:max
    expr: max by (job, namespace, team, pt2_job_id) (instance:pt2_compile_seconds:sum)
  - record: run:pt2_cache_hits:ratio
    expr: |-
      sum by (job, namespace, team, pt2_job_id) (
        (
          sum by (job, pt2_job_id, pt2_rank, instance, process_pid) (last_over_time(pt2_cache_lookups_total{pt2_cache_name=~"fx_graph|aot_autograd|load", pt2_cache_result=~"hit"}[15m]))
        ) * on (job, pt2_job_id, pt2_rank, instance, process_pid) group_left (namespace, team) sgn(instance:pt2_job_size:max)
      ) / (sum by (job, namespace, team, pt2_job_id) (
        (
          sum by (job, pt2_job_id, pt2_rank, instance, process_pid) (last_over_time(pt2_cache_lookups_total{pt2_cache_name=~"fx_graph|aot_autograd|load", pt2_cache_result=~"hit|miss|bypass"}[15m]))
        ) * on (job, pt2_job_id, pt2_rank, instance, process_pid) group_left (namespace, team) sgn(instance:pt2_job_size:max)
      ) > 0)
      and on (job, namespace, team, pt2_job_id) run:pt2_compiles:new
  - record: job:pt2_compile_seconds:usual
    expr: |-
      quantile by (job, namespace, team) (0.5, (
        max_over_time(run:pt2_compile_seconds:max{job!~"(.*/)?unknown_service.*"}[7d])
        unless run:pt2_compiles:new
      ))
      and count by (job, namespace, team) (
        max_over_time(run:pt2_compile_seconds:max{job!~"(.*/)?unknown_service.*"}[7d])
        unless run:pt2_compiles:new
      ) >= 2
  - record: job:pt2_cache_hits:usual
    expr: |-
      quantile by (job, namespace, team) (0.5, (
        last_over_time(run:pt2_cache_hits:ratio{job!~"(.*/)?unknown_service.*"}[7d])
        unless run:pt2_compiles:new
      ))
      and count by (job, namespace, team) (
        last_over_time(run:pt2_cache_hits:ratio{job!~"(.*/)?unknown_service.*"}[7d])
        unless run:pt2_compiles:new
      ) >= 2
  - record: rank:pt2_forward_compiles:max
    expr: |-
      max by (job, namespace, team, pt2_job_id, pt2_rank) (
        (
          sum by (job, pt2_job_id, pt2_rank, instance, process_pid) (last_over_time(pt2_compile_duration_seconds_count{pt2_compile_kind="forward", pt2_rank!=""}[15m]))
        ) * on (job, pt2_job_id, pt2_rank, instance, process_pid) group_left (namespace, team) sgn(instance:pt2_job_size:max)
      )
      and on (job, namespace, team, pt2_job_id) run:pt2_compiles:new
  - record: run:pt2_rank_seconds:slowest
    expr: |-
      topk by (job, namespace, team, pt2_job_id) (1, (
        instance:pt2_spent_seconds:sum{pt2_rank!=""}
      ) * on (job, pt2_job_id, pt2_rank, instance, process_pid) group_left (namespace, team) sgn(instance:pt2_job_size:max)
      and on (job, namespace, team, pt2_job_id) run:pt2_compiles:new)
  - record: run:pt2_rank_seconds:quartile
    expr: |-
      quantile by (job, namespace, team, pt2_job_id) (0.25, (
        max by (job, namespace, team, pt2_job_id, pt2_rank) (
          (
            instance:pt2_spent_seconds:sum{pt2_rank!=""}
          ) * on (job, pt2_job_id, pt2_rank, instance, process_pid) group_left (namespace, team) sgn(instance:pt2_job_size:max)
        )
        and on (job, namespace, team, pt2_job_id) run:pt2_compiles:new
      ))
  - record: run:pt2_lost_seconds:delta
    expr: |-
      sum by (job, namespace, team, pt2_job_id) (
        max by (job, namespace, team, pt2_job_id) (sum by (job, namespace, team, pt2_job_id, pt2_rank) (
          instance:pt2_spent_seconds:sum
          * on (job, pt2_job_id, pt2_rank, instance, process_pid) group_left (namespace, team) (instance:pt2_job_size:max > 1)
        ))
        or instance:pt2_spent_seconds:sum
        * on (job, pt2_job_id, pt2_rank, instance, process_pid) group_left (namespace, team) (instance:pt2_job_size:max == 1)
      ) - sum by (job, namespace, team, pt2_job_id) (
        max by (job, namespace, team, pt2_job_id) (sum by (job, namespace, team, pt2_job_id, pt2_rank) (
          (last_over_time(instance:pt2_spent_seconds:sum[1h] offset 1ms) and instance:pt2_spent_seconds:sum or instance:pt2_spent_seconds:sum * 0)
          * on (job, pt2_job_id, pt2_rank, instance, process_pid) group_left (namespace, team) (instance:pt2_job_size:max > 1)
        ))
        or (last_over_time(instance:pt2_spent_seconds:sum[1h] offset 1ms) and instance:pt2_spent_seconds:sum or instance:pt2_spent_seconds:sum * 0)
        * on (job, pt2_job_id, pt2_rank, instance, process_pid) group_left (namespace, team) (instance:pt2_job_size:max == 1)
      ) != 0
  - record: run:pt2_compile_seconds:delta
    expr: |-
      max by (job, namespace, team, pt2_job_id) (sum by (job, namespace, team, pt2_job_id, pt2_rank) (
        (
          instance:pt2_spent_seconds:sum
        ) * on (job, pt2_job_id, pt2_rank, instance, process_pid) group_left (namespace, team) sgn(instance:pt2_job_size:max)
      )) - max by (job, namespace, team, pt2_job_id) (sum by (job, namespace, team, pt2_job_id, pt2_rank) (
        (
          (last_over_time(instance:pt2_spent_seconds:sum[1h] offset 1ms) and instance:pt2_spent_seconds:sum or instance:pt2_spent_seconds:sum * 0)
        ) * on (job, pt2_job_id, pt2_rank, instance, process_pid) group_left (namespace, team) sgn(instance:pt2_job_size:max)
      )) != 0
  - record: run:pt2_compiling:timestamp
    expr: group by (job, namespace, team, pt2_job_id) (run:pt2_lost_seconds:delta) * time()
  - record: run:pt2_finding_lost_seconds:delta
    expr: |-
      sum by (job, namespace, team, pt2_job_id, pt2_finding_rule, pt2_finding_place, pt2_finding_fingerprint) (
        max by (job, namespace, team, pt2_job_id, pt2_finding_rule, pt2_finding_place, pt2_finding_fingerprint) (sum by (job, namespace, team, pt2_job_id, pt2_finding_rule, pt2_finding_place, pt2_finding_fingerprint, pt2_rank) (
          instance:pt2_finding_seconds:sum
          * on (job, pt2_job_id, pt2_rank, instance, process_pid) group_left (namespace, team) (instance:pt2_job_size:max > 1)
        ))
        or instance:pt2_finding_seconds:sum
        * on (job, pt2_job_id, pt2_rank, instance, process_pid) group_left (namespace, team) (instance:pt2_job_size:max == 1)
      ) - sum by (job, namespace, team, pt2_job_id, pt2_finding_rule, pt2_finding_place, pt2_finding_fingerprint) (
        max by (job, namespace, team, pt2_job_id, pt2_finding_rule, pt2_finding_place, pt2_finding_fingerprint) (sum by (job, namespace, team, pt2_job_id, pt2_finding_rule, pt2_finding_place, pt2_finding_fingerprint, pt2_rank) (
          (last_over_time(instance:pt2_finding_seconds:sum[1h] offset 1ms) and instance:pt2_finding_seconds:sum or instance:pt2_finding_seconds:sum * 0)
          * on (job, pt2_job_id, pt2_rank, instance, process_pid) group_left (namespace, team) (instance:pt2_job_size:max > 1)
        ))
        or (last_over_time(instance:pt2_finding_seconds:sum[1h] offset 1ms) and instance:pt2_finding_seconds:sum or instance:pt2_finding_seconds:sum * 0)
        * on (job, pt2_job_id, pt2_rank, instance, process_pid) group_left (namespace, team) (instance:pt2_job_size:max == 1)
      ) != 0
  - record: instance:pt2_cache_saved_seconds:sum
    expr: |-
      label_replace(sum by (job, pt2_job_id, pt2_rank, instance, process_pid) (
        sum by (job, pt2_job_id, pt2_rank, instance, process_pid, pt2_cache_name) (last_over_time(pt2_cache_time_saved_seconds_total[15m]))
        * clamp_max(label_replace(
          sum by (job, pt2_job_id, pt2_rank, instance, process_pid, pt2_cache_name) (last_over_time(pt2_cache_lookups_total{pt2_cache_result="hit", pt2_cache_name=~".+_remote"}[15m])),
          "pt2_cache_name", "$1", "pt2_cache_name", "(.+)_remote"
        ) / (sum by (job, pt2_job_id, pt2_rank, instance, process_pid, pt2_cache_name) (last_over_time(pt2_cache_lookups_total{pt2_cache_result="hit", pt2_cache_name!~".+_remote"}[15m])) > 0), 1)
      ), "cache", "remote", "", "")
      or label_replace(sum by (job, pt2_job_id, pt2_rank, instance, process_pid) (
        sum by (job, pt2_job_id, pt2_rank, instance, process_pid, pt2_cache_name) (last_over_time(pt2_cache_time_saved_seconds_total[15m]))
        * (1 - clamp_max(label_replace(
          sum by (job, pt2_job_id, pt2_rank, instance, process_pid, pt2_cache_name) (last_over_time(pt2_cache_lookups_total{pt2_cache_result="hit", pt2_cache_name=~".+_remote"}[15m])),
          "pt2_cache_name", "$1", "pt2_cache_name", "(.+)_remote"
        ) / (sum by (job, pt2_job_id, pt2_rank, instance, process_pid, pt2_cache_name) (last_over_time(pt2_cache_lookups_total{pt2_cache_result="hit", pt2_cache_name!~".+_remote"}[15m])) > 0), 1))
        or sum by (job, pt2_job_id, pt2_rank, instance, process_pid, pt2_cache_name) (last_over_time(pt2_cache_time_saved_seconds_total[15m]))
      ), "cache", "local", "", "")
  - record: run:pt2_cache_saved_seconds:delta
    expr: |-
      sum by (job, namespace, team, pt2_job_id, cache) (
        (
          instance:pt2_cache_saved_seconds:sum - (last_over_time(instance:pt2_cache_saved_seconds:sum[1h] offset 1ms) and instance:pt2_cache_saved_seconds:sum or instance:pt2_cache_saved_seconds:sum * 0)
        ) * on (job, pt2_job_id, pt2_rank, instance, process_pid) group_left (namespace, team) sgn(instance:pt2_job_size:max)
      ) != 0
  - record: run:pt2_startup_seconds:max
    expr: |-
      max by (job, namespace, team, pt2_job_id) (
        (
          last_over_time(pt2_startup_time_seconds[15m])
          unless last_over_time(pt2_startup_time_seconds[1h] offset 15m)
        ) * on (job, pt2_job_id, pt2_rank, instance, process_pid) group_left (namespace, team) sgn(instance:pt2_job_size:max)
      )
  - record: run:pt2_version_seconds:max
    expr: |-
      max by (job, namespace, team, pt2_job_id, pt2_torch_version) (
        (
          instance:pt2_compile_seconds:sum
        ) * on (job, pt2_job_id, pt2_rank, instance, process_pid) group_left (pt2_torch_version) sgn(instance:pt2_job_size:max)
      )
  - record: job:pt2_version_seen:timestamp
    expr: group by (job, namespace, team, pt2_torch_version) (run:pt2_version_seconds:max) * time()
  - record: instance:pt2_cold_seconds:max
    expr: |-
      (
        last_over_time(instance:pt2_cold_seconds:max[1h] offset 1ms) and on (job, pt2_job_id, pt2_rank, instance, process_pid) (
          max by (job, pt2_job_id, pt2_rank, instance, process_pid, pt2_startup_graphs, pt2_startup_environment) (
            last_over_time(pt2_startup_cache_seconds[15m])
            unless last_over_time(pt2_startup_cache_seconds[1h] offset 15m)
          )
          * on (job, pt2_job_id, pt2_rank, instance, process_pid) group_left (namespace, team) instance:pt2_job_size:max
        )
      )
      or on (job, pt2_job_id, pt2_rank, instance, process_pid) label_replace((
        max by (job, pt2_job_id, pt2_rank, instance, process_pid, pt2_startup_graphs, pt2_startup_environment) (
          last_over_time(pt2_startup_cache_seconds[15m])
          unless last_over_time(pt2_startup_cache_seconds[1h] offset 15m)
        )
        * on (job, pt2_job_id, pt2_rank, instance, process_pid) group_left (namespace, team) instance:pt2_job_size:max
      ) == 0, "miss", "none", "", "")
      or on (job, pt2_job_id, pt2_rank, instance, process_pid) label_replace((
        max by (job, pt2_job_id, pt2_rank, instance, process_pid, pt2_startup_graphs, pt2_startup_environment) (
          last_over_time(pt2_startup_cache_seconds[15m])
          unless last_over_time(pt2_startup_cache_seconds[1h] offset 15m)
        )
        * on (job, pt2_job_id, pt2_rank, instance, process_pid) group_left (namespace, team) instance:pt2_job_size:max
      ) and on (pt2_startup_graphs, pt2_startup_environment) last_over_time(instance:pt2_cold_seconds:max[7d] offset 5m), "miss", "lost_cache", "", "")
      or on (job, pt2_job_id, pt2_rank, instance, process_pid) label_replace((
        max by (job, pt2_job_id, pt2_rank, instance, process_pid, pt2_startup_graphs, pt2_startup_environment) (
          last_over_time(pt2_startup_cache_seconds[15m])
          unless last_over_time(pt2_startup_cache_seconds[1h] offset 15m)
        )
        * on (job, pt2_job_id, pt2_rank, instance, process_pid) group_left (namespace, team) instance:pt2_job_size:max
      ) and on (pt2_startup_graphs) last_over_time(instance:pt2_cold_seconds:max[7d] offset 5m), "miss", "changed_environment", "", "")
      or on (job, pt2_job_id, pt2_rank, instance, process_pid) label_replace((
        max by (job, pt2_job_id, pt2_rank, instance, process_pid, pt2_startup_graphs, pt2_startup_environment) (
          last_over_time(pt2_startup_cache_seconds[15m])
          unless last_over_time(pt2_startup_cache_seconds[1h] offset 15m)
        )
        * on (job, pt2_job_id, pt2_rank, instance, process_pid) group_left (namespace, team) instance:pt2_job_size:max
      ), "miss", "first", "", "")
  - alert: PT2CompileSlow
    expr: |-
      (
        max by (job, namespace, team, pt2_job_id) (instance:pt2_slow_compiles:new)
      ) * on (job, namespace, team, pt2_job_id) group_left (pt2_job_allocation, pt2_job_array, pt2_job_array_task) run:pt2_scheduled:info
    labels:
      severity: info
      pt2_group: '{{ or $labels.pt2_job_array $labels.pt2_job_allocation $labels.pt2_job_id }}'
    annotations:
      summary: A compile was slow.
      description: '{{ $labels.job }}{{ with $labels.pt2_job_id }} run {{ . }}{{ end }}{{ with $labels.pt2_job_array_task
        }} (array task {{ . }}){{ end }}{{ range printf "(topk(1, instance:pt2_slow_compiles:new{job=%[1]q,
        pt2_job_id=%[2]q, namespace=%[3]q, team=%[4]q})) * on (job, pt2_job_id, pt2_rank, instance, process_pid)
        group_left (host_name, k8s_node_name) sgn(instance:pt2_job_size:max)" $labels.job $labels.pt2_job_id
        $labels.namespace $labels.team (or $labels.pt2_job_allocation $labels.pt2_job_id) $labels.pt2_rank
        | query }}{{ with .Labels.pt2_rank }} rank {{ . }}{{ end }}{{ with .Labels.host_name }} on {{
        . }}{{ end }}{{ with .Labels.k8s_node_name }} (node {{ . }}){{ end }}{{ end }}: {{ $value }} compile(s)
        over 300 s in the last 15m.{{ range printf "topk(1, run:pt2_finding_seconds:max{job=%[1]q, pt2_job_id=%[2]q,
        namespace=%[3]q, team=%[4]q})" $labels.job $labels.pt2_job_id $labels.namespace $labels.team (or
        $labels.pt2_job_allocation $labels.pt2_job_id) $labels.pt2_rank | query }} Costliest finding:
        {{ .Labels.pt2_finding_rule }}{{ with .Labels.pt2_finding_place }} at {{ . }}{{ end }}.{{ end
        }}'
      runbook: http://127.0.0.1:3000/d/otel-pt2-runbook?viewPanel=68227
      runbook_url: http://127.0.0.1:3000/d/otel-pt2-runbook?viewPanel=68227
      dashboard_url: http://127.0.0.1:3000/d/otel-pt2-run?var-job={{ urlquery $labels.job }}&var-run={{
        urlquery $labels.pt2_job_id }}
  - alert: PT2RecompileLimitHit
    expr: |-
      (
        max by (job, namespace, team, pt2_job_id) (instance:pt2_recompile_limit_hits:new)
      ) * on (job, namespace, team, pt2_job_id) group_left (pt2_job_allocation, pt2_job_array, pt2_job_array_task) run:pt2_scheduled:info
    labels:
      severity: warning
      pt2_group: '{{ or $labels.pt2_job_array $labels.pt2_job_allocation $labels.pt2_job_id }}'
    annotations:
      summary: A function reached the recompile limit.
      description: '{{ $labels.job }}{{ with $labels.pt2_job_id }} run {{ . }}{{ end }}{{ with $labels.pt2_job_array_task
        }} (array task {{ . }}){{ end }}{{ range printf "(topk(1, instance:pt2_recompile_limit_hits:new{job=%[1]q,
        pt2_job_id=%[2]q, namespace=%[3]q, team=%[4]q})) * on (job, pt2_job_id, pt2_rank, instance, process_pid)
        group_left (host_name, k8s_node_name) sgn(instance:pt2_job_size:max)" $labels.job $labels.pt2_job_id
        $labels.namespace $labels.team (or $labels.pt2_job_allocation $labels.pt2_job_id) $labels.pt2_rank
        | query }}{{ with .Labels.pt2_rank }} rank {{ . }}{{ end }}{{ with .Labels.host_name }} on {{
        . }}{{ end }}{{ with .Labels.k8s_node_name }} (node {{ . }}){{ end }}{{ end }}: {{ $value }} limit
        hit(s) in the last 15m. New inputs are no longer compiled.{{ range printf "topk(1, run:pt2_finding_seconds:max{job=%[1]q,
        pt2_job_id=%[2]q, namespace=%[3]q, team=%[4]q})" $labels.job $labels.pt2_job_id $labels.namespace
        $labels.team (or $labels.pt2_job_allocation $labels.pt2_job_id) $labels.pt2_rank | query }} Costliest
        finding: {{ .Labels.pt2_finding_rule }}{{ with .Labels.pt2_finding_place }} at {{ . }}{{ end }}.{{
        end }}'
      runbook: http://127.0.0.1:3000/d/otel-pt2-runbook?viewPanel=675495
      runbook_url: http://127.0.0.1:3000/d/otel-pt2-runbook?viewPanel=675495
      dashboard_url: http://127.0.0.1:3000/d/otel-pt2-run?var-job={{ urlquery $labels.job }}&var-run={{
        urlquery $labels.pt2_job_id }}
  - alert: PT2CompileFailed
    expr: |-
      (
        max by (job, namespace, team, pt2_job_id) (instance:pt2_failed_compiles:new)
      ) * on (job, namespace, team, pt2_job_id) group_left (pt2_job_allocation, pt2_job_array, pt2_job_array_task) run:pt2_scheduled:info
    labels:
      severity: warning
      pt2_group: '{{ or $labels.pt2_job_array $labels.pt2_job_allocation $labels.pt2_job_id }}'
    annotations:
      summary: A compile raised an exception.
      description: '{{ $labels.job }}{{ with $labels.pt2_job_id }} run {{ . }}{{ end }}{{ with $labels.pt2_job_array_task
        }} (array task {{ . }}){{ end }}{{ range printf "(topk(1, instance:pt2_failed_compiles:new{job=%[1]q,
        pt2_job_id=%[2]q, namespace=%[3]q, team=%[4]q})) * on (job, pt2_job_id, pt2_rank, instance, process_pid)
        group_left (host_name, k8s_node_name) sgn(instance:pt2_job_size:max)" $labels.job $labels.pt2_job_id
        $labels.namespace $labels.team (or $labels.pt2_job_allocation $labels.pt2_job_id) $labels.pt2_rank
        | query }}{{ with .Labels.pt2_rank }} rank {{ . }}{{ end }}{{ with .Labels.host_name }} on {{
        . }}{{ end }}{{ with .Labels.k8s_node_name }} (node {{ . }}){{ end }}{{ end }}: {{ $value }} failed
        compile(s) in the last 15m.{{ range printf "topk(1, run:pt2_finding_seconds:max{job=%[1]q, pt2_job_id=%[2]q,
        namespace=%[3]q, team=%[4]q})" $labels.job $labels.pt2_job_id $labels.namespace $labels.team (or
        $labels.pt2_job_allocation $labels.pt2_job_id) $labels.pt2_rank | query }} Costliest finding:
        {{ .Labels.pt2_finding_rule }}{{ with .Labels.pt2_finding_place }} at {{ . }}{{ end }}.{{ end
        }}'
      runbook: http://127.0.0.1:3000/d/otel-pt2-runbook?viewPanel=379497
      runbook_url: http://127.0.0.1:3000/d/otel-pt2-runbook?viewPanel=379497
      dashboard_url: http://127.0.0.1:3000/d/otel-pt2-run?var-job={{ urlquery $labels.job }}&var-run={{
        urlquery $labels.pt2_job_id }}
  - alert: PT2BridgeLosingData
    expr: |-
      (
        max by (job, namespace, team, pt2_job_id) (instance:pt2_bridge_dropped:new or instance:pt2_bridge_errors:new)
      ) * on (job, namespace, team, pt2_job_id) group_left (pt2_job_allocation, pt2_job_array, pt2_job_array_task) run:pt2_scheduled:info
    labels:
      severity: info
      pt2_group: '{{ or $labels.pt2_job_array $labels.pt2_job_allocation $labels.pt2_job_id }}'
    annotations:
      summary: Compile telemetry is incomplete.
      description: '{{ $labels.job }}{{ with $labels.pt2_job_id }} run {{ . }}{{ end }}{{ with $labels.pt2_job_array_task
        }} (array task {{ . }}){{ end }}: {{ $value }} dropped item(s) or error(s) in one process in the
        last 15m.{{ range printf "topk(1, run:pt2_finding_seconds:max{job=%[1]q, pt2_job_id=%[2]q, namespace=%[3]q,
        team=%[4]q})" $labels.job $labels.pt2_job_id $labels.namespace $labels.team (or $labels.pt2_job_allocation
        $labels.pt2_job_id) $labels.pt2_rank | query }} Costliest finding: {{ .Labels.pt2_finding_rule
        }}{{ with .Labels.pt2_finding_place }} at {{ . }}{{ end }}.{{ end }}'
      runbook: http://127.0.0.1:3000/d/otel-pt2-runbook?viewPanel=846179
      runbook_url: http://127.0.0.1:3000/d/otel-pt2-runbook?viewPanel=846179
      dashboard_url: http://127.0.0.1:3000/d/otel-pt2-run?var-job={{ urlquery $labels.job }}&var-run={{
        urlquery $labels.pt2_job_id }}
  - alert: PT2CompileStuck
    expr: |-
      (
        max by (job, namespace, team, pt2_job_id) (instance:pt2_compile_age_seconds:max) > 600
      ) * on (job, namespace, team, pt2_job_id) group_left (pt2_job_allocation, pt2_job_array, pt2_job_array_task) run:pt2_scheduled:info
    labels:
      severity: critical
      pt2_group: '{{ or $labels.pt2_job_array $labels.pt2_job_allocation $labels.pt2_job_id }}'
    annotations:
      summary: A compile is not finishing.
      description: '{{ $labels.job }}{{ with $labels.pt2_job_id }} run {{ . }}{{ end }}{{ with $labels.pt2_job_array_task
        }} (array task {{ . }}){{ end }}{{ range printf "(topk(1, instance:pt2_compile_age_seconds:max{job=%[1]q,
        pt2_job_id=%[2]q, namespace=%[3]q, team=%[4]q, pt2_phase_name!~''.*_collective''}) or on () topk(1,
        instance:pt2_compile_age_seconds:max{job=%[1]q, pt2_job_id=%[2]q, namespace=%[3]q, team=%[4]q}))
        * on (job, pt2_job_id, pt2_rank, instance, process_pid) group_left (host_name, k8s_node_name)
        sgn(instance:pt2_job_size:max)" $labels.job $labels.pt2_job_id $labels.namespace $labels.team
        (or $labels.pt2_job_allocation $labels.pt2_job_id) $labels.pt2_rank | query }}{{ with .Labels.pt2_rank
        }} rank {{ . }}{{ end }}{{ with .Labels.host_name }} on {{ . }}{{ end }}{{ with .Labels.k8s_node_name
        }} (node {{ . }}){{ end }}{{ end }}: {{ $value | humanizeDuration }} into one compile.{{ range
        printf "topk(1, instance:pt2_compile_age_seconds:max{job=%[1]q, pt2_job_id=%[2]q, namespace=%[3]q,
        team=%[4]q, pt2_phase_name!~''.*_collective''}) or on () topk(1, instance:pt2_compile_age_seconds:max{job=%[1]q,
        pt2_job_id=%[2]q, namespace=%[3]q, team=%[4]q})" $labels.job $labels.pt2_job_id $labels.namespace
        $labels.team (or $labels.pt2_job_allocation $labels.pt2_job_id) $labels.pt2_rank | query }}{{
        if .Labels.pt2_compiling_name }} It was in `{{ .Labels.pt2_compiling_name }}`{{ with .Labels.pt2_compiling_place
        }} ({{ . }}){{ end }}{{ with .Labels.pt2_phase_name }}, phase {{ . }}{{ end }}.{{ end }}{{ end
        }} Its pt2.stall span has the stack.{{ range printf "topk(1, run:pt2_finding_seconds:max{job=%[1]q,
        pt2_job_id=%[2]q, namespace=%[3]q, team=%[4]q})" $labels.job $labels.pt2_job_id $labels.namespace
        $labels.team (or $labels.pt2_job_allocation $labels.pt2_job_id) $labels.pt2_rank | query }} Costliest
        finding: {{ .Labels.pt2_finding_rule }}{{ with .Labels.pt2_finding_place }} at {{ . }}{{ end }}.{{
        end }}'
      runbook: http://127.0.0.1:3000/d/otel-pt2-runbook?viewPanel=312107
      runbook_url: http://127.0.0.1:3000/d/otel-pt2-runbook?viewPanel=312107
      dashboard_url: http://127.0.0.1:3000/d/otel-pt2-run?var-job={{ urlquery $labels.job }}&var-run={{
        urlquery $labels.pt2_job_id }}
  - alert: PT2DiedWhileCompiling
    expr: |-
      (
        max by (job, namespace, team, pt2_job_id) (instance:pt2_killed_compile_seconds:max)
      ) * on (job, namespace, team, pt2_job_id) group_left (pt2_job_allocation, pt2_job_array, pt2_job_array_task) run:pt2_scheduled:info
    labels:
      severity: info
      pt2_group: '{{ or $labels.pt2_job_array $labels.pt2_job_allocation $labels.pt2_job_id }}'
    annotations:
      summary: A job went silent in the middle of a compile.
      description: '{{ $labels.job }}{{ with $labels.pt2_job_id }} run {{ . }}{{ end }}{{ with $labels.pt2_job_array_task
        }} (array task {{ . }}){{ end }}: last heard from {{ $value | humanizeDuration }} into a compile.{{
        range printf "topk(1, instance:pt2_killed_compile_seconds:max{job=%[1]q, pt2_job_id=%[2]q, namespace=%[3]q,
        team=%[4]q})" $labels.job $labels.pt2_job_id $labels.namespace $labels.team (or $labels.pt2_job_allocation
        $labels.pt2_job_id) $labels.pt2_rank | query }}{{ if .Labels.pt2_compiling_name }} It was in `{{
        .Labels.pt2_compiling_name }}`{{ with .Labels.pt2_compiling_place }} ({{ . }}){{ end }}{{ with
        .Labels.pt2_phase_name }}, phase {{ . }}{{ end }}.{{ end }}{{ end }}{{ range printf "(topk(1,
        instance:pt2_failed_first:timestamp{job=%[1]q, namespace=%[3]q, team=%[4]q, pt2_job_allocation=%[5]q}))
        * on (job, pt2_job_id, pt2_rank, instance, process_pid) group_left (host_name, k8s_node_name)
        sgn(instance:pt2_job_size:max)" $labels.job $labels.pt2_job_id $labels.namespace $labels.team
        (or $labels.pt2_job_allocation $labels.pt2_job_id) $labels.pt2_rank | query }}{{ if .Labels.pt2_rank
        }} Rank {{ .Labels.pt2_rank }}{{ with .Labels.host_name }} on {{ . }}{{ end }}{{ with .Labels.k8s_node_name
        }} (node {{ . }}){{ end }} failed first.{{ else }}{{ if .Labels.host_name }} It ran{{ with .Labels.host_name
        }} on {{ . }}{{ end }}{{ with .Labels.k8s_node_name }} (node {{ . }}){{ end }}.{{ end }}{{ end
        }}{{ else }} Which rank failed first is not known: see the launcher''s log.{{ end }}{{ range printf
        "topk(1, run:pt2_finding_seconds:max{job=%[1]q, pt2_job_id=%[2]q, namespace=%[3]q, team=%[4]q})"
        $labels.job $labels.pt2_job_id $labels.namespace $labels.team (or $labels.pt2_job_allocation $labels.pt2_job_id)
        $labels.pt2_rank | query }} Costliest finding: {{ .Labels.pt2_finding_rule }}{{ with .Labels.pt2_finding_place
        }} at {{ . }}{{ end }}.{{ end }}'
      runbook: http://127.0.0.1:3000/d/otel-pt2-runbook?viewPanel=352704
      runbook_url: http://127.0.0.1:3000/d/otel-pt2-runbook?viewPanel=352704
      dashboard_url: http://127.0.0.1:3000/d/otel-pt2-run?var-job={{ urlquery $labels.job }}&var-run={{
        urlquery $labels.pt2_job_id }}
  - alert: PT2RestartLoop
    expr: |-
      (
        max by (job, namespace, team, pt2_job_id) (run:pt2_starts_cut_short:count)
      ) * on (job, namespace, team, pt2_job_id) group_left (pt2_job_allocation, pt2_job_array, pt2_job_array_task) run:pt2_scheduled:info
    labels:
      severity: critical
      pt2_group: '{{ or $labels.pt2_job_array $labels.pt2_job_allocation $labels.pt2_job_id }}'
    annotations:
      summary: A job is restarted again and again in the middle of a compile.
      description: '{{ $labels.job }}{{ with $labels.pt2_job_id }} run {{ . }}{{ end }}{{ with $labels.pt2_job_array_task
        }} (array task {{ . }}){{ end }}: {{ $value }} starts in a row ended in mid-compile.{{ range printf
        "(topk(1, instance:pt2_failed_first:timestamp{job=%[1]q, namespace=%[3]q, team=%[4]q, pt2_job_allocation=%[5]q}))
        * on (job, pt2_job_id, pt2_rank, instance, process_pid) group_left (host_name, k8s_node_name)
        sgn(instance:pt2_job_size:max)" $labels.job $labels.pt2_job_id $labels.namespace $labels.team
        (or $labels.pt2_job_allocation $labels.pt2_job_id) $labels.pt2_rank | query }}{{ if .Labels.pt2_rank
        }} Rank {{ .Labels.pt2_rank }}{{ with .Labels.host_name }} on {{ . }}{{ end }}{{ with .Labels.k8s_node_name
        }} (node {{ . }}){{ end }} failed first.{{ else }}{{ if .Labels.host_name }} It ran{{ with .Labels.host_name
        }} on {{ . }}{{ end }}{{ with .Labels.k8s_node_name }} (node {{ . }}){{ end }}.{{ end }}{{ end
        }}{{ else }} Which rank failed first is not known: see the launcher''s log.{{ end }}{{ range printf
        "topk(1, run:pt2_finding_seconds:max{job=%[1]q, pt2_job_id=%[2]q, namespace=%[3]q, team=%[4]q})"
        $labels.job $labels.pt2_job_id $labels.namespace $labels.team (or $labels.pt2_job_allocation $labels.pt2_job_id)
        $labels.pt2_rank | query }} Costliest finding: {{ .Labels.pt2_finding_rule }}{{ with .Labels.pt2_finding_place
        }} at {{ . }}{{ end }}.{{ end }}'
      runbook: http://127.0.0.1:3000/d/otel-pt2-runbook?viewPanel=1045
      runbook_url: http://127.0.0.1:3000/d/otel-pt2-runbook?viewPanel=1045
      dashboard_url: http://127.0.0.1:3000/d/otel-pt2-run?var-job={{ urlquery $labels.job }}&var-run={{
        urlquery $labels.pt2_job_id }}
  - alert: PT2RecompileStorm
    expr: |-
      (
        max by (job, namespace, team, pt2_job_id) (
          instance:pt2_late_compiles:new >= 8 and instance:pt2_recompiles:new >= 8 unless on (job, pt2_job_id, pt2_rank, instance, process_pid) sum by (job, pt2_job_id, pt2_rank, instance, process_pid) (last_over_time(pt2_compile_late_unexpected_time_seconds_total[15m])) == 0
          or instance:pt2_recompiles:new >= 8 and on (job, pt2_job_id, pt2_rank, instance, process_pid) (
            max by (job, pt2_job_id, pt2_rank, instance, process_pid) (last_over_time(pt2_compile_warmup_time_seconds[15m]))
            - on (job, pt2_job_id, pt2_rank, instance, process_pid) instance:pt2_compile_seconds:sum > 1800
            or max by (job, pt2_job_id, pt2_rank, instance, process_pid) (last_over_time(pt2_compile_warmup_time_seconds[15m])) > 3600
          )
        )
      ) * on (job, namespace, team, pt2_job_id) group_left (pt2_job_allocation, pt2_job_array, pt2_job_array_task) run:pt2_scheduled:info
    labels:
      severity: warning
      pt2_group: '{{ or $labels.pt2_job_array $labels.pt2_job_allocation $labels.pt2_job_id }}'
    annotations:
      summary: A job keeps recompiling.
      description: '{{ $labels.job }}{{ with $labels.pt2_job_id }} run {{ . }}{{ end }}{{ with $labels.pt2_job_array_task
        }} (array task {{ . }}){{ end }}{{ range printf "(topk(1, instance:pt2_late_compiles:new{job=%[1]q,
        pt2_job_id=%[2]q, namespace=%[3]q, team=%[4]q}) or on () topk(1, instance:pt2_recompiles:new{job=%[1]q,
        pt2_job_id=%[2]q, namespace=%[3]q, team=%[4]q})) * on (job, pt2_job_id, pt2_rank, instance, process_pid)
        group_left (host_name, k8s_node_name) sgn(instance:pt2_job_size:max)" $labels.job $labels.pt2_job_id
        $labels.namespace $labels.team (or $labels.pt2_job_allocation $labels.pt2_job_id) $labels.pt2_rank
        | query }}{{ with .Labels.pt2_rank }} rank {{ . }}{{ end }}{{ with .Labels.host_name }} on {{
        . }}{{ end }}{{ with .Labels.k8s_node_name }} (node {{ . }}){{ end }}{{ end }}: {{ $value }} compiles
        in the last 15m, when its warm-up should be over.{{ range printf "topk(1, run:pt2_finding_seconds:max{job=%[1]q,
        pt2_job_id=%[2]q, namespace=%[3]q, team=%[4]q})" $labels.job $labels.pt2_job_id $labels.namespace
        $labels.team (or $labels.pt2_job_allocation $labels.pt2_job_id) $labels.pt2_rank | query }} Costliest
        finding: {{ .Labels.pt2_finding_rule }}{{ with .Labels.pt2_finding_place }} at {{ . }}{{ end }}.{{
        end }}'
      runbook: http://127.0.0.1:3000/d/otel-pt2-runbook?viewPanel=244429
      runbook_url: http://127.0.0.1:3000/d/otel-pt2-runbook?viewPanel=244429
      dashboard_url: http://127.0.0.1:3000/d/otel-pt2-run?var-job={{ urlquery $labels.job }}&var-run={{
        urlquery $labels.pt2_job_id }}
  - alert: PT2LateRecompile
    expr: |-
      (
        max by (job, namespace, team, pt2_job_id) (
          instance:pt2_late_compiles:new and instance:pt2_unexpected_compile_seconds:new >= 1
          or instance:pt2_recompiles:new and instance:pt2_compile_seconds:new >= 1
            and on (job, pt2_job_id, pt2_rank, instance, process_pid) (
            max by (job, pt2_job_id, pt2_rank, instance, process_pid) (last_over_time(pt2_compile_warmup_time_seconds[15m]))
            - on (job, pt2_job_id, pt2_rank, instance, process_pid) instance:pt2_compile_seconds:sum > 1800
          ) unless instance:pt2_late_compiles:new
        )
      ) * on (job, namespace, team, pt2_job_id) group_left (pt2_job_allocation, pt2_job_array, pt2_job_array_task) run:pt2_scheduled:info
    labels:
      severity: warning
      pt2_group: '{{ or $labels.pt2_job_array $labels.pt2_job_allocation $labels.pt2_job_id }}'
    annotations:
      summary: A job compiled after it had warmed up.
      description: '{{ $labels.job }}{{ with $labels.pt2_job_id }} run {{ . }}{{ end }}{{ with $labels.pt2_job_array_task
        }} (array task {{ . }}){{ end }}{{ range printf "(topk(1, instance:pt2_late_compiles:new{job=%[1]q,
        pt2_job_id=%[2]q, namespace=%[3]q, team=%[4]q}) or on () topk(1, instance:pt2_recompiles:new{job=%[1]q,
        pt2_job_id=%[2]q, namespace=%[3]q, team=%[4]q})) * on (job, pt2_job_id, pt2_rank, instance, process_pid)
        group_left (host_name, k8s_node_name) sgn(instance:pt2_job_size:max)" $labels.job $labels.pt2_job_id
        $labels.namespace $labels.team (or $labels.pt2_job_allocation $labels.pt2_job_id) $labels.pt2_rank
        | query }}{{ with .Labels.pt2_rank }} rank {{ . }}{{ end }}{{ with .Labels.host_name }} on {{
        . }}{{ end }}{{ with .Labels.k8s_node_name }} (node {{ . }}){{ end }}{{ end }}: {{ $value }} late
        compile(s) in the last 15m{{ range printf "topk(1, instance:pt2_late_compile_seconds:new{job=%[1]q,
        pt2_job_id=%[2]q, namespace=%[3]q, team=%[4]q})" $labels.job $labels.pt2_job_id $labels.namespace
        $labels.team (or $labels.pt2_job_allocation $labels.pt2_job_id) $labels.pt2_rank | query }}, for
        {{ .Value | humanizeDuration }}{{ end }}.{{ range printf "topk(1, run:pt2_finding_seconds:max{job=%[1]q,
        pt2_job_id=%[2]q, namespace=%[3]q, team=%[4]q})" $labels.job $labels.pt2_job_id $labels.namespace
        $labels.team (or $labels.pt2_job_allocation $labels.pt2_job_id) $labels.pt2_rank | query }} Costliest
        finding: {{ .Labels.pt2_finding_rule }}{{ with .Labels.pt2_finding_place }} at {{ . }}{{ end }}.{{
        end }}'
      runbook: http://127.0.0.1:3000/d/otel-pt2-runbook?viewPanel=971360
      runbook_url: http://127.0.0.1:3000/d/otel-pt2-runbook?viewPanel=971360
      dashboard_url: http://127.0.0.1:3000/d/otel-pt2-run?var-job={{ urlquery $labels.job }}&var-run={{
        urlquery $labels.pt2_job_id }}
  - alert: PT2CudaGraphsLost
    expr: |-
      (
        max by (job, namespace, team, pt2_job_id) (instance:pt2_late_cudagraph_skips:new)
      ) * on (job, namespace, team, pt2_job_id) group_left (pt2_job_allocation, pt2_job_array, pt2_job_array_task) run:pt2_scheduled:info
    labels:
      severity: warning
      pt2_group: '{{ or $labels.pt2_job_array $labels.pt2_job_allocation $labels.pt2_job_id }}'
    annotations:
      summary: CUDA graphs were lost after warm-up.
      description: '{{ $labels.job }}{{ with $labels.pt2_job_id }} run {{ . }}{{ end }}{{ with $labels.pt2_job_array_task
        }} (array task {{ . }}){{ end }}{{ range printf "(topk(1, instance:pt2_late_cudagraph_skips:new{job=%[1]q,
        pt2_job_id=%[2]q, namespace=%[3]q, team=%[4]q})) * on (job, pt2_job_id, pt2_rank, instance, process_pid)
        group_left (host_name, k8s_node_name) sgn(instance:pt2_job_size:max)" $labels.job $labels.pt2_job_id
        $labels.namespace $labels.team (or $labels.pt2_job_allocation $labels.pt2_job_id) $labels.pt2_rank
        | query }}{{ with .Labels.pt2_rank }} rank {{ . }}{{ end }}{{ with .Labels.host_name }} on {{
        . }}{{ end }}{{ with .Labels.k8s_node_name }} (node {{ . }}){{ end }}{{ end }}: {{ $value }} CUDA
        graph skip(s) after warm-up in the last 15m.{{ range printf "topk(1, run:pt2_finding_seconds:max{job=%[1]q,
        pt2_job_id=%[2]q, namespace=%[3]q, team=%[4]q})" $labels.job $labels.pt2_job_id $labels.namespace
        $labels.team (or $labels.pt2_job_allocation $labels.pt2_job_id) $labels.pt2_rank | query }} Costliest
        finding: {{ .Labels.pt2_finding_rule }}{{ with .Labels.pt2_finding_place }} at {{ . }}{{ end }}.{{
        end }}'
      runbook: http://127.0.0.1:3000/d/otel-pt2-runbook?viewPanel=249345
      runbook_url: http://127.0.0.1:3000/d/otel-pt2-runbook?viewPanel=249345
      dashboard_url: http://127.0.0.1:3000/d/otel-pt2-run?var-job={{ urlquery $labels.job }}&var-run={{
        urlquery $labels.pt2_job_id }}
  - alert: PT2RanksDiffer
    expr: |-
      (
        topk by (job, namespace, team, pt2_job_id) (8,
          (
          rank:pt2_forward_compiles:max unless on (job, namespace, team, pt2_job_id, pt2_rank) (
            instance:pt2_compile_age_seconds:max > 150 or instance:pt2_killed_compile_seconds:max or (
              last_over_time(pt2_process_end{pt2_process_outcome!="finished"}[15m])
            ) * on (job, pt2_job_id, pt2_rank, instance, process_pid) group_left (namespace, team) sgn(instance:pt2_job_size:max)
          )
        ) != on (job, namespace, team, pt2_job_id) group_left ()
          floor(quantile by (job, namespace, team, pt2_job_id) (0.5, (
          rank:pt2_forward_compiles:max unless on (job, namespace, team, pt2_job_id, pt2_rank) (
            instance:pt2_compile_age_seconds:max > 150 or instance:pt2_killed_compile_seconds:max or (
              last_over_time(pt2_process_end{pt2_process_outcome!="finished"}[15m])
            ) * on (job, pt2_job_id, pt2_rank, instance, process_pid) group_left (namespace, team) sgn(instance:pt2_job_size:max)
          )
        )))
        )
      ) * on (job, namespace, team, pt2_job_id) group_left (pt2_job_allocation, pt2_job_array, pt2_job_array_task) run:pt2_scheduled:info
    for: 5m
    labels:
      severity: warning
      pt2_group: '{{ or $labels.pt2_job_array $labels.pt2_job_allocation $labels.pt2_job_id }}'
    annotations:
      summary: A rank compiles differently from the others.
      description: '{{ $labels.job }}{{ with $labels.pt2_job_id }} run {{ . }}{{ end }}{{ with $labels.pt2_job_array_task
        }} (array task {{ . }}){{ end }} rank {{ $labels.pt2_rank }}{{ range printf "topk(1, instance:pt2_job_size:max{job=%[1]q,
        pt2_job_id=%[2]q, namespace=%[3]q, team=%[4]q, pt2_rank=%[6]q})" $labels.job $labels.pt2_job_id
        $labels.namespace $labels.team (or $labels.pt2_job_allocation $labels.pt2_job_id) $labels.pt2_rank
        | query }}{{ with .Labels.host_name }} on {{ . }}{{ end }}{{ with .Labels.k8s_node_name }} (node
        {{ . }}){{ end }}{{ end }}: {{ $value }} forward compile(s), unlike the median rank.{{ range printf
        "topk(1, run:pt2_finding_seconds:max{job=%[1]q, pt2_job_id=%[2]q, namespace=%[3]q, team=%[4]q})"
        $labels.job $labels.pt2_job_id $labels.namespace $labels.team (or $labels.pt2_job_allocation $labels.pt2_job_id)
        $labels.pt2_rank | query }} Costliest finding: {{ .Labels.pt2_finding_rule }}{{ with .Labels.pt2_finding_place
        }} at {{ . }}{{ end }}.{{ end }}'
      runbook: http://127.0.0.1:3000/d/otel-pt2-runbook?viewPanel=390873
      runbook_url: http://127.0.0.1:3000/d/otel-pt2-runbook?viewPanel=390873
      dashboard_url: http://127.0.0.1:3000/d/otel-pt2-run?var-job={{ urlquery $labels.job }}&var-run={{
        urlquery $labels.pt2_job_id }}
  - alert: PT2RankSlow
    expr: |-
      (
        max by (job, namespace, team, pt2_job_id) (run:pt2_rank_seconds:slowest)
        > 2 * run:pt2_rank_seconds:quartile
        > 60 + run:pt2_rank_seconds:quartile
        unless on (job, namespace, team, pt2_job_id) instance:pt2_killed_compile_seconds:max
      ) * on (job, namespace, team, pt2_job_id) group_left (pt2_job_allocation, pt2_job_array, pt2_job_array_task) run:pt2_scheduled:info
    for: 5m
    labels:
      severity: warning
      pt2_group: '{{ or $labels.pt2_job_array $labels.pt2_job_allocation $labels.pt2_job_id }}'
    annotations:
      summary: A rank compiles for much longer than the others.
      description: '{{ $labels.job }}{{ with $labels.pt2_job_id }} run {{ . }}{{ end }}{{ with $labels.pt2_job_array_task
        }} (array task {{ . }}){{ end }}{{ range printf "(topk(1, run:pt2_rank_seconds:slowest{job=%[1]q,
        pt2_job_id=%[2]q, namespace=%[3]q, team=%[4]q})) * on (job, pt2_job_id, pt2_rank, instance, process_pid)
        group_left (host_name, k8s_node_name) sgn(instance:pt2_job_size:max)" $labels.job $labels.pt2_job_id
        $labels.namespace $labels.team (or $labels.pt2_job_allocation $labels.pt2_job_id) $labels.pt2_rank
        | query }}{{ with .Labels.pt2_rank }} rank {{ . }}{{ end }}{{ with .Labels.host_name }} on {{
        . }}{{ end }}{{ with .Labels.k8s_node_name }} (node {{ . }}){{ end }}{{ end }}: {{ $value | humanizeDuration
        }} of compiling, while the others wait.{{ range printf "topk(1, run:pt2_finding_seconds:max{job=%[1]q,
        pt2_job_id=%[2]q, namespace=%[3]q, team=%[4]q})" $labels.job $labels.pt2_job_id $labels.namespace
        $labels.team (or $labels.pt2_job_allocation $labels.pt2_job_id) $labels.pt2_rank | query }} Costliest
        finding: {{ .Labels.pt2_finding_rule }}{{ with .Labels.pt2_finding_place }} at {{ . }}{{ end }}.{{
        end }}'
      runbook: http://127.0.0.1:3000/d/otel-pt2-runbook?viewPanel=726861
      runbook_url: http://127.0.0.1:3000/d/otel-pt2-runbook?viewPanel=726861
      dashboard_url: http://127.0.0.1:3000/d/otel-pt2-run?var-job={{ urlquery $labels.job }}&var-run={{
        urlquery $labels.pt2_job_id }}
  - alert: PT2RankMissing
    expr: |-
      (
        run:pt2_ranks:missing <= run:pt2_ranks:live
      ) * on (job, namespace, team, pt2_job_id) group_left (pt2_job_allocation, pt2_job_array, pt2_job_array_task) run:pt2_scheduled:info
    for: 300s
    labels:
      severity: critical
      pt2_group: '{{ or $labels.pt2_job_array $labels.pt2_job_allocation $labels.pt2_job_id }}'
    annotations:
      summary: A rank is not reporting, while the others are.
      description: '{{ $labels.job }}{{ with $labels.pt2_job_id }} run {{ . }}{{ end }}{{ with $labels.pt2_job_array_task
        }} (array task {{ . }}){{ end }}: {{ $value }} rank(s) missing.{{ range printf "sort((bottomk(8,
        topk by (pt2_rank) (1, last_over_time(instance:pt2_heard:timestamp{job=%[1]q, pt2_job_id=%[2]q,
        namespace=%[3]q, team=%[4]q}[15m]) and on (job, pt2_job_id, pt2_rank, instance, process_pid) (instance:pt2_job_size:max{job=%[1]q,
        pt2_job_id=%[2]q, namespace=%[3]q, team=%[4]q} > 1) unless on (pt2_rank) (last_over_time(pt2_compile_active_age_seconds{job=%[1]q,
        pt2_job_id=%[2]q}[3m]) or rank:pt2_finished:timestamp{job=%[1]q, pt2_job_id=%[2]q, namespace=%[3]q,
        team=%[4]q}) unless on (job, pt2_job_id, pt2_rank, instance, process_pid) last_over_time(pt2_process_end{pt2_job_id=%[2]q,
        pt2_process_outcome=''lost_peer''}[15m])))) * on (job, pt2_job_id, pt2_rank, instance, process_pid)
        group_left (host_name, k8s_node_name) sgn(instance:pt2_job_size:max))" $labels.job $labels.pt2_job_id
        $labels.namespace $labels.team (or $labels.pt2_job_allocation $labels.pt2_job_id) $labels.pt2_rank
        | query }} Rank {{ .Labels.pt2_rank }}{{ with .Labels.host_name }} on {{ . }}{{ end }}{{ with
        .Labels.k8s_node_name }} (node {{ . }}){{ end }} went silent.{{ end }}{{ range printf "topk(8,
        group by (pt2_rank) (label_replace(last_over_time(pt2_job_size{job=%[1]q, pt2_job_id=%[2]q}[3m]),
        ''pt2_rank'', ''$1'', ''pt2_job_next_rank'', ''(.+)'')) unless on (pt2_rank) ((instance:pt2_job_size:max{job=%[1]q,
        pt2_job_id=%[2]q, namespace=%[3]q, team=%[4]q} > 1) or (last_over_time(pt2_compile_active_age_seconds{job=%[1]q,
        pt2_job_id=%[2]q}[3m]) or rank:pt2_finished:timestamp{job=%[1]q, pt2_job_id=%[2]q, namespace=%[3]q,
        team=%[4]q})))" $labels.job $labels.pt2_job_id $labels.namespace $labels.team (or $labels.pt2_job_allocation
        $labels.pt2_job_id) $labels.pt2_rank | query }} Rank {{ .Labels.pt2_rank }} has not been heard
        from.{{ end }}{{ range printf "topk(1, run:pt2_finding_seconds:max{job=%[1]q, pt2_job_id=%[2]q,
        namespace=%[3]q, team=%[4]q})" $labels.job $labels.pt2_job_id $labels.namespace $labels.team (or
        $labels.pt2_job_allocation $labels.pt2_job_id) $labels.pt2_rank | query }} Costliest finding:
        {{ .Labels.pt2_finding_rule }}{{ with .Labels.pt2_finding_place }} at {{ . }}{{ end }}.{{ end
        }}'
      runbook: http://127.0.0.1:3000/d/otel-pt2-runbook?viewPanel=785837
      runbook_url: http://127.0.0.1:3000/d/otel-pt2-runbook?viewPanel=785837
      dashboard_url: http://127.0.0.1:3000/d/otel-pt2-run?var-job={{ urlquery $labels.job }}&var-run={{
        urlquery $labels.pt2_job_id }}
  - alert: PT2CacheHitRateCollapsed
    expr: |-
      (
        run:pt2_cache_hits:ratio < 0.1
        and on (job, namespace, team) job:pt2_cache_hits:usual >= 0.5
      ) * on (job, namespace, team, pt2_job_id) group_left (pt2_job_allocation, pt2_job_array, pt2_job_array_task) run:pt2_scheduled:info
    for: 5m
    labels:
      severity: warning
      pt2_group: '{{ or $labels.pt2_job_array $labels.pt2_job_allocation $labels.pt2_job_id }}'
    annotations:
      summary: The compile cache has stopped hitting.
      description: '{{ $labels.job }}{{ with $labels.pt2_job_id }} run {{ . }}{{ end }}{{ with $labels.pt2_job_array_task
        }} (array task {{ . }}){{ end }}: {{ $value | humanizePercentage }} of lookups hit, where earlier
        runs were warm.{{ range printf "topk(1, instance:pt2_cold_seconds:max{job=%[1]q, pt2_job_id=%[2]q,
        namespace=%[3]q, team=%[4]q})" $labels.job $labels.pt2_job_id $labels.namespace $labels.team (or
        $labels.pt2_job_allocation $labels.pt2_job_id) $labels.pt2_rank | query }}{{ if eq .Labels.miss
        "lost_cache" }} An earlier start had the same graphs and the same environment, so the cache was
        lost.{{ else if eq .Labels.miss "changed_environment" }} Earlier starts had the same graphs in
        another environment: a setting or a version has changed.{{ else if eq .Labels.miss "first" }}
        No earlier start had these graphs.{{ end }}{{ end }}{{ range printf "topk(1, run:pt2_finding_seconds:max{job=%[1]q,
        pt2_job_id=%[2]q, namespace=%[3]q, team=%[4]q})" $labels.job $labels.pt2_job_id $labels.namespace
        $labels.team (or $labels.pt2_job_allocation $labels.pt2_job_id) $labels.pt2_rank | query }} Costliest
        finding: {{ .Labels.pt2_finding_rule }}{{ with .Labels.pt2_finding_place }} at {{ . }}{{ end }}.{{
        end }}'
      runbook: http://127.0.0.1:3000/d/otel-pt2-runbook?viewPanel=36822
      runbook_url: http://127.0.0.1:3000/d/otel-pt2-runbook?viewPanel=36822
      dashboard_url: http://127.0.0.1:3000/d/otel-pt2-run?var-job={{ urlquery $labels.job }}&var-run={{
        urlquery $labels.pt2_job_id }}
  - alert: PT2AlwaysCold
    expr: |-
      sum by (job, namespace, team) (last_over_time(instance:pt2_cold_seconds:max{miss=~"lost_cache", job!~"(.*/)?unknown_service.*"}[7d])) >= 600
      and count by (job, namespace, team) (last_over_time(instance:pt2_cold_seconds:max{miss=~"lost_cache", job!~"(.*/)?unknown_service.*"}[7d])) >= 3
      unless on (job, namespace, team) last_over_time(instance:pt2_cold_seconds:max{miss=~"none"}[7d])
    labels:
      severity: info
      pt2_group: '{{ or $labels.pt2_job_array $labels.pt2_job_allocation $labels.pt2_job_id }}'
    annotations:
      summary: A job never starts warm.
      description: '{{ $labels.job }} had no warm start within 7d. A shared cache would have saved {{
        $value | printf "%.0f" }} accelerator-seconds.'
      runbook: http://127.0.0.1:3000/d/otel-pt2-runbook?viewPanel=58457
      runbook_url: http://127.0.0.1:3000/d/otel-pt2-runbook?viewPanel=58457
      dashboard_url: http://127.0.0.1:3000/d/otel-pt2-cost
  - alert: PT2CompileTimeRegressed
    expr: |-
      (
        (
          run:pt2_compile_seconds:max - max by (job, namespace, team, pt2_job_id) (
            (
              sum by (job, pt2_job_id, pt2_rank, instance, process_pid) (last_over_time(pt2_compile_late_time_seconds_total[15m])) - sum by (job, pt2_job_id, pt2_rank, instance, process_pid) (last_over_time(pt2_compile_late_unexpected_time_seconds_total[15m]))
            ) * on (job, pt2_job_id, pt2_rank, instance, process_pid) group_left (namespace, team) sgn(instance:pt2_job_size:max)
          )
          or run:pt2_compile_seconds:max
        ) / on (job, namespace, team) group_left () job:pt2_compile_seconds:usual > 2
        and (
          run:pt2_compile_seconds:max - max by (job, namespace, team, pt2_job_id) (
            (
              sum by (job, pt2_job_id, pt2_rank, instance, process_pid) (last_over_time(pt2_compile_late_time_seconds_total[15m])) - sum by (job, pt2_job_id, pt2_rank, instance, process_pid) (last_over_time(pt2_compile_late_unexpected_time_seconds_total[15m]))
            ) * on (job, pt2_job_id, pt2_rank, instance, process_pid) group_left (namespace, team) sgn(instance:pt2_job_size:max)
          )
          or run:pt2_compile_seconds:max
        ) - on (job, namespace, team) group_left () job:pt2_compile_seconds:usual > 60
      ) * on (job, namespace, team, pt2_job_id) group_left (pt2_job_allocation, pt2_job_array, pt2_job_array_task) run:pt2_scheduled:info
    labels:
      severity: info
      pt2_group: '{{ or $labels.pt2_job_array $labels.pt2_job_allocation $labels.pt2_job_id }}'
    annotations:
      summary: A run compiles for much longer than earlier ones.
      description: '{{ $labels.job }}{{ with $labels.pt2_job_id }} run {{ . }}{{ end }}{{ with $labels.pt2_job_array_task
        }} (array task {{ . }}){{ end }}: {{ $value | printf "%.1f" }} times the usual compile time.{{
        range printf "topk(1, run:pt2_finding_seconds:max{job=%[1]q, pt2_job_id=%[2]q, namespace=%[3]q,
        team=%[4]q})" $labels.job $labels.pt2_job_id $labels.namespace $labels.team (or $labels.pt2_job_allocation
        $labels.pt2_job_id) $labels.pt2_rank | query }} Costliest finding: {{ .Labels.pt2_finding_rule
        }}{{ with .Labels.pt2_finding_place }} at {{ . }}{{ end }}.{{ end }}'
      runbook: http://127.0.0.1:3000/d/otel-pt2-runbook?viewPanel=715413
      runbook_url: http://127.0.0.1:3000/d/otel-pt2-runbook?viewPanel=715413
      dashboard_url: http://127.0.0.1:3000/d/otel-pt2-run?var-job={{ urlquery $labels.job }}&var-run={{
        urlquery $labels.pt2_job_id }}
  - alert: PT2Paged
    expr: group by (job, namespace, team, pt2_job_id, pt2_job_allocation, pt2_job_array, pt2_job_array_task)
      (last_over_time(ALERTS{alertname=~"PT2.*", severity="critical", alertstate="firing"}[1080s]))
    labels:
      severity: none
      pt2_group: '{{ or $labels.pt2_job_array $labels.pt2_job_allocation $labels.pt2_job_id }}'
    annotations:
      summary: Someone was paged for this run.
      description: This only keeps Alertmanager from sending the run's lesser alerts.
      runbook: http://127.0.0.1:3000/d/otel-pt2-runbook?viewPanel=653190
      runbook_url: http://127.0.0.1:3000/d/otel-pt2-runbook?viewPanel=653190
      dashboard_url: http://127.0.0.1:3000/d/otel-pt2-fleet
  - alert: PT2FleetSilent
    expr: fleet:pt2_runs:silenced
    labels:
      severity: warning
      pt2_group: '{{ or $labels.pt2_job_array $labels.pt2_job_allocation $labels.pt2_job_id }}'
    annotations:
      summary: No compile telemetry is arriving.
      description: '{{ $value }} runs went silent at once, and no other is heard.'
      runbook: http://127.0.0.1:3000/d/otel-pt2-runbook?viewPanel=216737
      runbook_url: http://127.0.0.1:3000/d/otel-pt2-runbook?viewPanel=216737
      dashboard_url: http://127.0.0.1:3000/d/otel-pt2-fleet
  - alert: PT2MetricsMisnamed
    expr: count(last_over_time({__name__=~".*pt2.compile.active_age.*", __name__!="pt2_compile_active_age_seconds"}[15m]))
    labels:
      severity: warning
      pt2_group: '{{ or $labels.pt2_job_array $labels.pt2_job_allocation $labels.pt2_job_id }}'
    annotations:
      summary: Compile metrics arrive under names that the rules cannot see.
      description: No alert or dashboard covers those jobs. Have the backend add units and _total to OTLP's
        names, and turn their dots into underscores.
      runbook: http://127.0.0.1:3000/d/otel-pt2-runbook?viewPanel=369950
      runbook_url: http://127.0.0.1:3000/d/otel-pt2-runbook?viewPanel=369950
      dashboard_url: http://127.0.0.1:3000/d/otel-pt2-fleet
