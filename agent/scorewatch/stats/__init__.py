"""Accumulators, formulas and intervals. Nothing here opens a file or reads a clock."""
