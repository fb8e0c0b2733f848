"""One model's stream across many agents. Kafka assigns the shards, and says which checkpoint of each one counts."""
