# An example route. Give the receivers your own pagerduty_configs, slack_configs and so on.
route:
  receiver: team # warnings
  group_by: [monitor, alertname]
  repeat_interval: 12h
  routes:
    # Follow-ups of an incident that has already paged, and shadow versions.
    - matchers: [severity="info"]
      receiver: nobody
    # A slide over weeks will be no worse after breakfast. Let the pager hold it back, as one of low urgency.
    # `active_time_intervals` here would also drop each resolve that comes at night, and leave its page open.
    - matchers: [severity="critical", onset="gradual"]
      receiver: pager-by-day
    - matchers: [severity="critical"]
      receiver: pager

receivers:
  - name: pager
  - name: pager-by-day
  - name: team
  - name: nobody
