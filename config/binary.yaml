# A fraud model. Scores come at once; only chargebacks are reported, and they take weeks.
state_dir: state  # relative paths start at this file's folder
listen: 127.0.0.1:10550
kafka:
  bootstrap_servers: [localhost:9092]
alertmanagers: [http://localhost:9093]

monitors:
  fraud:
    task: binary
    predictions:
      # {"txn": {"id": "tx-1"}, "scored_at": "2026-03-02T10:00:00Z", "p_fraud": 0.03, "model_version": "v7",
      #  "blocked": false, "region": "eu", "amount": 59.9}
      topic: fraud.scores
      fields:
        id: txn.id
        ts: scored_at
        score: p_fraud
        version: model_version
        # A blocked payment can have no chargeback, so it takes no default label. That hides PR-AUC, precision and
        # recall, and `false_omission_rate` and `block_rate` page instead. Remove this if the model blocks nothing.
        censored: blocked
        # weight: weight  # brings them back, with a control group: see docs/alerts.md
    outcomes:
      # {"txn_id": "tx-1", "reported_at": "2026-03-20T08:00:00Z"}
      topic: chargebacks
      fields: {id: txn_id, ts: reported_at, label: {constant: 1}}
    horizon: 45d  # how long an outcome may take
    default_label: 0  # no chargeback means legitimate
    threshold: 0.5  # the score from which the model acts
    features: [region, amount]  # the model's inputs, each watched for breaks
    # costs: {false_positive: 5, false_negative: 120}  # for the metric `cost`, which blocking hides too
    segments:
      - region
      - {field: amount, bands: [100, 1000]}
    windows: [1d, 7d, 28d]
    labels: {team: risk}  # on every alert, for routing
    alerts:  # added to the default rules
      - {name: FraudGetsThrough, metric: false_omission_rate, window: 7d, view: projected, above: 0.005, for: 2h}
