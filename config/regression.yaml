# A model that estimates delivery times. The truth is known within hours.
state_dir: state
kafka:
  bootstrap_servers: [localhost:9092]
alertmanagers: [http://localhost:9093]

monitors:
  eta:
    task: regression
    predictions:
      # key order-17, value {"minutes": 31.5, "stage": "checkout", "model": "2026-03-01", "city": "Lyon"}
      topic: eta.estimates
      fields: {id: $key, ts: $timestamp, prediction: minutes, version: model}
    outcomes:
      # {"order_id": "order-17", "status": "delivered", "minutes": 35}, at the time of its Kafka record
      topic: orders
      where: {status: delivered}
      fields: {id: order_id, actual: minutes}
    distinct_by: [stage]  # an order is estimated at checkout and again at pickup, and both count
    horizon: 6h  # how long an outcome may take
    windows: [1h, 1d, 7d]
    segments: [city, stage]
    alerts:  # added to the default rules
      - {name: EtaErrorHigh, metric: mae, window: 1d, above: 8, for: 1h}
