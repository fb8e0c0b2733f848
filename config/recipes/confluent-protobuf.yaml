# Protobuf with Confluent framing. Schemas, and those they refer to, come from the registry and are cached.
# While the registry is down, reading pauses at the first new schema. Needs the `protobuf` extra.
kafka:
  bootstrap_servers: [localhost:9092]
schema_registry: http://localhost:8081  # or {url: ..., username: ..., password: {env: VARIABLE}}

monitors:
  model:
    task: binary
    predictions:
      topic: scores
      format: protobuf
      fields: {id: txn.id, ts: scored_at, score: p_fraud}
    outcomes:
      topic: verdicts
      format: protobuf
      fields:
        id: txn.id
        ts: decided_at
        label: {path: verdict, map: {FRAUD: 1, LEGITIMATE: 0}}  # an enum is read by its name
    horizon: 45d
