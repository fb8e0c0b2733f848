# A model that routes support tickets. The queue that solved each ticket comes as a nightly export.
state_dir: state

monitors:
  routing:
    task: multiclass
    predictions:
      # {"ticket": 81, "ts": 1772445600, "p_billing": 0.7, "p_shipping": 0.2, "p_other": 0.1, "language": "de"}
      files: logs/routing-*.jsonl
      fields:
        id: ticket
        # A column for each class. A field that holds a map from class to probability needs only its path.
        probabilities: {billing: p_billing, shipping: p_shipping, other: p_other}
    outcomes:
      # Ticket;Closed;Queue
      # 81;03.03.2026 09:15;Invoices
      files: exports/*.csv
      time_format: "%d.%m.%Y %H:%M"
      time_zone: Europe/Berlin
      fields:
        id: Ticket
        ts: Closed
        label: {path: Queue, map: {Invoices: billing, Refunds: billing, Delivery: shipping, "*": other}}
    classes: [billing, shipping, other]  # optional; with it, any other class is rejected
    horizon: 14d  # how long an outcome may take
    segments: [language]
