"""Simulated models, fed through the real agent or produced to a broker."""
