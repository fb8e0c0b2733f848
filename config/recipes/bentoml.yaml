# BentoML's default monitor writes flat JSON Lines to rotating files, in local time without a zone:
# {"pred": 0.83, "timestamp": "2026-03-02T11:00:00.123456", "request_id": "12074281935522013817"}
monitors:
  model:
    task: binary
    predictions:
      files: monitoring/*/data/data.*.log*  # rotated files too; a renamed file is not read again
      time_zone: Europe/Berlin  # that of the server
      fields: {id: request_id, ts: timestamp, score: pred}
    outcomes:
      # request_id,labelled_at,label
      files: labels/*.csv
      fields:
        # A client gets the id in the header X-BentoML-Request-ID as 16 hexadecimal digits. The log has it in decimal.
        id: [{expr: "length(request_id) <= `16` && from_hex(request_id) || null"}, request_id]
        ts: labelled_at
    horizon: 7d
