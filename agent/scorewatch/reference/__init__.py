"""What healthy means for a model: learning it and setting it. Nothing here opens a file or reads a clock."""
