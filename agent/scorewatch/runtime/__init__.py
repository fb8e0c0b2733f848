"""One monitor at work in the live agent: read, checkpoint, publish."""
