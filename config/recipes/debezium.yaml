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
        score:
          # A NUMERIC column comes as base64, with its scale in the message's schema. Where messages have no schema,
          # write the column's scale, such as `4`, in place of the second argument.
          - expr: >-
              from_decimal(payload.after.score || after.score,
              schema.fields[?field == 'after'].fields[] | [?field == 'score'].parameters.scale | [0])
          - payload.after.score
          - after.score
    outcomes:
      topic: shop.public.verdicts
      ties: later  # two changes may share a millisecond
      withdraw: "(payload.op || op) == 'd'"
      fields:
        id: [payload.after.txn_id, after.txn_id, payload.before.txn_id, before.txn_id]
        # A snapshot's time is not its rows'. Left without one, they join their predictions however old these are.
        ts: {expr: "(payload.op || op) != 'r' && (payload.source.ts_ms || source.ts_ms) || null"}
        label: {first: [payload.after.verdict, after.verdict], map: {fraud: 1, legitimate: 0}}
    horizon: 45d
