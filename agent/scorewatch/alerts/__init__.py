"""Rules and their lifecycle. Nothing here opens a file or reads a clock."""
