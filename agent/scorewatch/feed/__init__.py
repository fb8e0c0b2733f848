"""Reads both streams of a monitor together in event time, and hands over batches with the clocks they imply."""
