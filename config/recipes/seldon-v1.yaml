# Seldon Core 1 logs requests, responses and feedback to one topic, and tells them apart by the header `type`.
# Response: {"meta": {"puid": "..."}, "data": {"names": ["t:0", "t:1"], "ndarray": [[0.2, 0.8]]}}
# Feedback: {"response": {the response}, "truth": {"data": {"ndarray": [1]}}}
#
# Feedback gets a request id of its own. Have the client put the response's `Seldon-Puid` header in the feedback's
# `response.meta.puid`. Feedback without it is judged by the response that it quotes, which then counts as served twice.
kafka:
  bootstrap_servers: [localhost:9092]

monitors:
  model:
    task: binary
    predictions:
      topic: seldon
      where: >-
        $headers.type == 'io.seldon.serving.inference.response'
        || ($headers.type == 'io.seldon.serving.feedback' && response.data && !(response.meta.puid))
      rows: data.ndarray || response.data.ndarray
      fields:
        id: {join: [[meta.puid, $headers.requestid], $index]}
        ts: $timestamp
        score: $row[1]
    outcomes:
      topic: seldon
      where: {$headers.type: io.seldon.serving.feedback}
      rows: truth.data.ndarray
      fields:
        id: {join: [[response.meta.puid, $headers.requestid], $index]}
        label: $row
    horizon: 7d
