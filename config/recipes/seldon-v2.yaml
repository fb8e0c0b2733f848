# Seldon Core 2 writes a model's outputs as Protobuf with no framing, and the request's id as a header.
# This reads tensors from `contents`. A server that fills `raw_output_contents` instead is not supported.
# Needs the `protobuf` extra.
kafka:
  bootstrap_servers: [localhost:9092]

monitors:
  model:
    task: binary
    predictions:
      topic: seldon.default.model.classifier.outputs
      format: protobuf
      # The part of the protocol that is needed, compiled with
      # protoc --include_imports --descriptor_set_out=inference.desc inference.proto
      descriptor: inference.desc
      message: inference.ModelInferResponse
      rows: "outputs[?name == 'predict_proba'] | [0] | reshape(contents.fp32_contents || contents.fp64_contents, shape)"
      fields:
        id: {join: [$headers.x-request-id, $index]}
        ts: $timestamp
        score: $row[1]
        version: {expr: "split(model_name, '_')[-1]"}  # classifier_2; `model_version` is always 1
    outcomes:
      # {"request_id": "...", "labels": [0, 1]}, with the rows in the same order
      topic: labels
      rows: labels
      fields:
        id: {join: [request_id, $index]}
        label: $row
    horizon: 7d
