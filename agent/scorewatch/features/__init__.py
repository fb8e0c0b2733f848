"""Profiles of the model's inputs, and their link to its errors. Nothing here opens a file or reads a clock."""
