# For `promtool test rules`.
rule_files: [../../deploy/prometheus/rules.yml]
tests:
  - name: a healthy pair raises nothing
    interval: 1m
    input_series:
      - {series: 'up{job="scorewatch", instance="a"}', values: 1x60}
      - {series: 'up{job="scorewatch", instance="b"}', values: 1x20 0 0 1x37}
      - {series: 'up{job="other", instance="c"}', values: 0x60}
      - {series: 'scorewatch_monitor_up{instance="a", monitor="fraud"}', values: 1x60}
      - {series: 'scorewatch_monitor_up{instance="b", monitor="fraud"}', values: 0x60}
      - {series: 'scorewatch_caught_up{instance="a", monitor="fraud"}', values: 1x60}
      - {series: 'scorewatch_caught_up{instance="b", monitor="fraud"}', values: 0x60}
      - {series: 'scorewatch_last_checkpoint_timestamp_seconds{instance="a", monitor="fraud"}', values: 0+60x60}
      - {series: 'scorewatch_alertmanager_failures_total{instance="a", alertmanager="x"}', values: 0x9 3x50}
      - {series: 'scorewatch_config_reload_successful{instance="a"}', values: 1x60}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[1h])', eval_time: 60m, exp_samples: []}

  - name: one replica down warns, and the last one pages
    interval: 1m
    input_series:
      - {series: 'up{job="scorewatch", instance="a"}', values: 0x40}
      - {series: 'up{job="scorewatch", instance="b"}', values: 1x19 0x20}
    alert_rule_test:
      - {eval_time: 15m, alertname: ScorewatchDown, exp_alerts: []}
      - eval_time: 15m
        alertname: ScorewatchReplicaDown
        exp_alerts:
          - exp_labels: {severity: warning, job: scorewatch, instance: a}
            exp_annotations: {summary: The agent at a does not answer. Others still do.}
      - {eval_time: 35m, alertname: ScorewatchReplicaDown, exp_alerts: []}
      - &down
        eval_time: 23m
        alertname: ScorewatchDown
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "No scorewatch agent answers, so no model is watched."}

  - name: agents that vanish from service discovery page too
    interval: 1m
    input_series:
      - {series: 'up{job="scorewatch", instance="a"}', values: 1x19 stale}
    alert_rule_test: [*down]

  - name: a monitor that keeps failing pages once, though it is up now and then
    interval: 1m
    input_series:
      - {series: 'scorewatch_monitor_up{instance="a", monitor="fraud"}', values: 0 0 0 1 0 0 0 1 0 0 0 1 0}
      - {series: 'scorewatch_monitor_up{instance="b", monitor="fraud"}', values: 0x12}
    alert_rule_test:
      - eval_time: 12m
        alertname: ScorewatchMonitorDown
        exp_alerts:
          - exp_labels: {severity: critical, monitor: fraud}
            exp_annotations: {summary: The monitor fraud keeps failing on every agent. The status page says why.}

  - name: a backlog warns after half an hour
    interval: 1m
    input_series:
      - {series: 'scorewatch_monitor_up{instance="a", monitor="fraud"}', values: 1x40}
      - {series: 'scorewatch_caught_up{instance="a", monitor="fraud"}', values: 0x40}
      - {series: 'scorewatch_caught_up{instance="b", monitor="fraud"}', values: 0x40}
    alert_rule_test:
      - {eval_time: 29m, alertname: ScorewatchLagging, exp_alerts: []}
      - eval_time: 31m
        alertname: ScorewatchLagging
        exp_alerts:
          - exp_labels: {severity: warning, monitor: fraud}
            exp_annotations:
              summary: The monitor fraud is behind its streams, and delivers no new alerts until it catches up.

  - name: trouble of one agent names it
    interval: 1m
    input_series:
      - {series: 'scorewatch_last_checkpoint_timestamp_seconds{instance="a", monitor="fraud"}', values: 0x20}
      - {series: 'scorewatch_last_checkpoint_timestamp_seconds{instance="b", monitor="fraud"}', values: 0+60x20}
      - {series: 'scorewatch_alertmanager_failures_total{instance="a", alertmanager="x"}', values: 0+1x20}
      - {series: 'scorewatch_config_reload_successful{instance="a"}', values: 0x20}
      - {series: 'scorewatch_config_file_valid{instance="a", file="risk.yaml"}', values: 0x20}
    alert_rule_test:
      - eval_time: 20m
        alertname: ScorewatchConfigFileRefused
        exp_alerts:
          - exp_labels: {severity: warning, file: risk.yaml}
            exp_annotations: {summary: "risk.yaml is refused, so its monitors keep their last config or do not run."}
      - eval_time: 20m
        alertname: ScorewatchCheckpointStale
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, monitor: fraud}
            exp_annotations: {summary: a last saved fraud 20m 0s ago. Check its disk.}
      - eval_time: 20m
        alertname: ScorewatchCannotDeliver
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, alertmanager: x}
            exp_annotations: {summary: a cannot deliver alerts to x.}
      - eval_time: 20m
        alertname: ScorewatchReloadFailed
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: a refused its new config and runs the old one. Its log says why.}
