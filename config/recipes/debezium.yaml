# Labels from a database table through Debezium, with or without the `payload` envelope:
# {"before": null, "after": {"txn_id": 7, "verdict": "fraud"}, "op": "c", "source": {"ts_ms": 1772445600000}}
# An update corrects the label. A delete withdraws it, and the tombstone after the delete is passed over.
kafka:
  bootstrap_servers: [localhost:9092]

monitors:
  model:
    task: binary
    predictions:
      topic: shop.public.scores
      where: "contains(['c', 'r'], payload.op || op)"  # inserts, and rows of the first snapshot
      fields:
        id: [payload.after.txn_id, after.txn_id]
        ts: [payload.after.scored_at, after.scored_at]  # microseconds are told by their size
        score: [payload.after.score, after.score]
    outcomes:
      topic: shop.public.verdicts
      withdraw: "(payload.op || op) == 'd'"
      fields:
        id: [payload.after.txn_id, after.txn_id, payload.before.txn_id, before.txn_id]
        ts: [payload.source.ts_ms, source.ts_ms]
        label: {first: [payload.after.verdict, after.verdict], map: {fraud: 1, legitimate: 0}}
    horizon: 45d
