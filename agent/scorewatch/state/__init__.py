"""Checkpoints and history on disk."""
