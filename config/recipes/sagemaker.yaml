# SageMaker data capture and ground truth, in local folders or, as s3://bucket/prefix/**/*.jsonl, where they are.
monitors:
  model:
    task: binary
    predictions:
      # {"captureData": {"endpointOutput": {"encoding": "CSV", "data": "0.83\n"}},
      #  "eventMetadata": {"eventId": "...", "inferenceId": "...", "inferenceTime": "2026-03-02T10:00:00Z"}}
      files: capture/**/*.jsonl
      fields:
        id: [eventMetadata.inferenceId, eventMetadata.eventId]
        ts: eventMetadata.inferenceTime
        # The first of these that finds something. The data is base64 unless the endpoint names its content types.
        score:
          - expr: "from_json(from_base64(captureData.endpointOutput.data)).predictions[0].score"
          - expr: "from_json(from_base64(captureData.endpointOutput.data))[0]"
          - expr: "captureData.endpointOutput | encoding == 'BASE64' && from_csv(from_base64(data))[0][0] || null"
          - captureData.endpointOutput.data.predictions[0].score  # JSON inside a string
          - captureData.endpointOutput.data[0]  # CSV, or a list, inside a string
    outcomes:
      # {"groundTruthData": {"data": "1", "encoding": "CSV"}, "eventMetadata": {"eventId": "..."}}
      # Ground truth has no time. It takes the time at which it is read, and in a replay that of its prediction.
      files: ground-truth/**/*.jsonl
      fields:
        id: eventMetadata.eventId
        label: groundTruthData.data[0]
    horizon: 30d
