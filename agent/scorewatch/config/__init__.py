"""The typed config: its schema, loading, and errors that name the line."""
