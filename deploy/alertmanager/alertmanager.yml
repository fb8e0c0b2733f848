# An example route. Give the receivers your own pagerduty_configs, slack_configs and so on, and set your time zone.
route:
  receiver: team # warnings
  group_by: [monitor, alertname]
  repeat_interval: 12h
  routes:
    # Follow-ups of an incident that has already paged, and shadow versions.
    - matchers: [severity="info"]
      receiver: nobody
    # A slide over weeks will be no worse after breakfast.
    - matchers: [severity="critical", onset="gradual"]
      receiver: pager-by-day
      active_time_intervals: [daytime]
    - matchers: [severity="critical"]
      receiver: pager

time_intervals:
  - name: daytime
    time_intervals:
      - times: [{start_time: "08:00", end_time: "18:00"}]
        location: UTC

receivers:
  - name: pager
  - name: pager-by-day
  - name: team
  - name: nobody
