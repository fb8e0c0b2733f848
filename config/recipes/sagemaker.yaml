# SageMaker data capture and ground truth, synced from S3 to local folders.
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
        score:  # the first of these that finds something
          - captureData.endpointOutput.data.predictions[0].score  # JSON inside a string
          - expr: "captureData.endpointOutput | [@][?encoding == 'BASE64'] | from_csv(from_base64([0].data))[0][0]"
          - captureData.endpointOutput.data[0]  # CSV inside a string
    outcomes:
      # {"groundTruthData": {"data": "1", "encoding": "CSV"}, "eventMetadata": {"eventId": "..."}}
      # Ground truth has no time. It takes the time at which it is read, and in a replay that of its prediction.
      files: ground-truth/**/*.jsonl
      fields:
        id: eventMetadata.eventId
        label: groundTruthData.data[0]
    horizon: 30d
