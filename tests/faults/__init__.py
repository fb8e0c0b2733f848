"""The running agent against real servers that fail."""
