"""Findings and the verdict of the weekly review. Nothing here opens a file or reads a clock."""
