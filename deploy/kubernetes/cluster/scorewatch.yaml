state_dir: /var/lib/scorewatch # a cache of what is in `storage`
listen: 0.0.0.0:10550
external_url: http://scorewatch:10550 # for the links in alerts
kafka: {bootstrap_servers: [kafka:9092]}
alertmanagers: [http://alertmanager:9093]
cluster: {group: scorewatch, storage: s3://my-bucket/scorewatch}
monitors:
  fraud:
    task: binary
    predictions: {topic: fraud.scores}
    outcomes: {topic: fraud.chargebacks, fields: {label: {constant: 1}}}
    horizon: 45d
    default_label: 0
