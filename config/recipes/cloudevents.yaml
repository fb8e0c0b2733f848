# CloudEvents in structured mode, with predictions and feedback on one topic:
# {"specversion": "1.0", "id": "...", "type": "...", "source": "...", "time": "...", "data": {...}}
kafka:
  bootstrap_servers: [localhost:9092]

monitors:
  model:
    task: binary
    predictions:
      topic: events
      where: {type: org.kubeflow.serving.inference.response}
      fields: {ts: time, score: "data.predictions[0][1]"}
    outcomes:
      topic: events
      where: {type: com.example.feedback}
      fields:
        id: subject  # feedback is an event with an id of its own, and names the prediction here
        ts: time
        label: data.label
    horizon: 7d
