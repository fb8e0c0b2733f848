# The Open Inference Protocol (V2) as JSON. An output is chosen by name, its data is row-major, and one id covers
# several rows:
# {"id": "r1", "model_version": "3", "outputs": [{"name": "predict_proba", "shape": [2, 2], "data": [0.9, 0.1, 0.2, 0.8]}]}
kafka:
  bootstrap_servers: [localhost:9092]

monitors:
  model:
    task: binary
    predictions:
      topic: responses
      rows: "outputs[?name == 'predict_proba'] | [0] | reshape(data, shape)"
      fields:
        id: {join: [id, $index]}  # r1:0, r1:1 and so on
        ts: $timestamp
        score: $row[1]
        version: model_version
    outcomes:
      # {"id": "r1", "labels": [0, 1]}, with the rows in the same order
      topic: labels
      rows: labels
      fields:
        id: {join: [id, $index]}
        label: $row
    horizon: 7d
