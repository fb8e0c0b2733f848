# Alerts about the agent itself. It sends those about models straight to Alertmanager.
# One replica in trouble is a warning. It is critical when none is left to do the work.
groups:
  - name: scorewatch
    rules:
      - alert: ScorewatchDown
        expr: absent(up{job="scorewatch"} == 1)
        # Well under the ten minutes after which a dead agent's alerts expire as if resolved.
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: No scorewatch agent answers, so no model is watched.

      - alert: ScorewatchReplicaDown
        expr: up{job="scorewatch"} == 0 and on () up{job="scorewatch"} == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The agent at {{ $labels.instance }} does not answer. Others still do.

      - alert: ScorewatchMonitorDown
        # A failing monitor is up for a moment at each new try, which must not reset `for`.
        expr: max by (monitor) (avg_over_time(scorewatch_monitor_up[5m])) < 0.5
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The monitor {{ $labels.monitor }} keeps failing on every agent. The status page says why.

      - alert: ScorewatchLagging
        expr: max by (monitor) (scorewatch_caught_up) == 0 and on (monitor) max by (monitor) (scorewatch_monitor_up) == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The monitor {{ $labels.monitor }} is behind its streams, and delivers no new alerts until it catches up.

      - alert: ScorewatchCheckpointStale
        expr: time() - max by (instance, monitor) (scorewatch_last_checkpoint_timestamp_seconds) > 600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} last saved {{ $labels.monitor }} {{ $value | humanizeDuration }} ago. Check its disk."

      - alert: ScorewatchCannotDeliver
        expr: max by (instance, alertmanager) (increase(scorewatch_alertmanager_failures_total[3m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot deliver alerts to {{ $labels.alertmanager }}."

      - alert: ScorewatchReloadFailed
        expr: max by (instance) (scorewatch_config_reload_successful) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refused its new config and runs the old one. Its log says why."

      - alert: ScorewatchConfigFileRefused
        expr: min by (file) (scorewatch_config_file_valid) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.file }} is refused, so its monitors keep their last config or do not run."
