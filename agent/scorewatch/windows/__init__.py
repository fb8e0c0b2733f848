"""Panes, the clock, settling and references. Nothing here opens a file or reads a clock."""
