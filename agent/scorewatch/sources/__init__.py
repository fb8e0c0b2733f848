"""Kafka, files and the simulator: bytes and positions, nothing else."""
