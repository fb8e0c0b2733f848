"""Kafka as a source: one directory of topics for the process, and one reader for each stream."""
