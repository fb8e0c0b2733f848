# The agent of compose.yaml. The monitors are those of `scorewatch demo`.
state_dir: /var/lib/scorewatch
listen: 0.0.0.0:10550
kafka: {bootstrap_servers: [kafka:9092]}
alertmanagers: [http://alertmanager:9093]
monitors:
  fraud:
    task: binary
    predictions: {topic: demo.fraud.scores}
    outcomes: {topic: demo.fraud.chargebacks, fields: {label: {constant: 1}}}
    horizon: 45d
    default_label: 0
    threshold: 0.3
    segments: [region]
    model_card: {pr_auc: 0.58, roc_auc: 0.972}
    labels: {team: risk}
  eta:
    task: regression
    predictions: {topic: demo.eta.predictions}
    outcomes: {topic: demo.eta.arrivals}
    horizon: 6h
    segments: [city]
    labels: {team: delivery}
  intent:
    task: multiclass
    predictions: {topic: demo.intent.predictions}
    outcomes: {topic: demo.intent.resolutions}
    horizon: 1d
    segments: [channel]
    shadow: [v8]
    labels: {team: support}
  search:
    task: ranking
    predictions: {topic: demo.search.results}
    outcomes: {topic: demo.search.clicks}
    horizon: 30m
    default_label: 0
    segments: [device]
    labels: {team: search}
  price:
    task: regression
    predictions: {topic: demo.price.quotes}
    outcomes: {topic: demo.price.sales}
    horizon: 1d
    features: [mileage, age, fuel, automatic]
    labels: {team: pricing}
