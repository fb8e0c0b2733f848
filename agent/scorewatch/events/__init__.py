"""Formats and field mapping: bytes in, typed columns and rejects out."""
