# A search ranker, judged by what people click and buy.
state_dir: state
kafka:
  bootstrap_servers: [localhost:9092]

monitors:
  search:
    task: ranking
    predictions:
      # {"query_id": "q1", "ts": "2026-03-02T10:00:00Z", "results": [{"sku": "a"}, {"sku": "b"}], "device": "phone"}
      topic: search.results
      fields:
        id: query_id
        items: {expr: "results[*].sku"}  # in the order served
    outcomes:
      # {"query_id": "q1", "ts": "2026-03-02T10:00:20Z", "sku": "b", "action": "click"}
      topic: search.actions
      where: {action: [click, purchase]}
      fields:
        id: query_id
        item: sku  # one item an event. For whole judgements, map `relevance` to a map from item to grade
        grade: {path: action, map: {click: 1, purchase: 3}}
    horizon: 1d  # how long an outcome may take
    default_label: 0  # a query without a click counts, as one with nothing relevant
    k: [1, 5, 10]
    segments: [device]
