# A demand forecast that is made every night for each of the next seven days.
monitors:
  model:
    task: regression
    predictions:
      # store,day,made_at,lead_days,units,last_week
      # 12,2026-03-05,2026-03-02T02:00:00Z,3,41.5,38
      files: forecasts/*.csv
      fields:
        id: {join: [store, day]}  # what is forecast, so that one actual joins every forecast of it
        ts: made_at
        prediction: units
        baseline: last_week  # the naive forecast, or the previous model's. It gives `baseline_skill`
    outcomes:
      # store,day,counted_at,sold
      # 12,2026-03-05,2026-03-06T01:00:00Z,44
      files: sales/*.csv
      fields: {id: {join: [store, day]}, ts: counted_at, actual: sold}
    distinct_by: [lead_days]  # without it, only the first forecast of each day would count
    segments: [lead_days]  # each lead time gets its own metrics and reference
    horizon: 10d  # the longest lead time, and the wait for the actual
