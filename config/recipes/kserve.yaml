# KServe's inference logger writes CloudEvents in binary mode: the id and the type are Kafka headers, and a request and
# its response share the id. The value is the response as the client got it: {"predictions": [[0.2, 0.8]]}.
# That id is random, and unknown to the client, unless the client sends its own in the header `Ce-Id`. Without it, no
# label can name its prediction.
kafka:
  bootstrap_servers: [localhost:9092]

monitors:
  model:
    task: binary
    predictions:
      topic: inference-log
      where: {$headers.ce_type: org.kubeflow.serving.inference.response}
      fields:
        id: $headers.ce_id
        ts: [$headers.ce_time, $timestamp]
        score: predictions[0][1]  # the first row's second class. For several rows, see open-inference.yaml
    outcomes:
      # {"request_id": "...", "label": 1}, at the time of its Kafka record
      topic: labels
      fields: {id: request_id}
    horizon: 7d
