"""A query as a source: the database, how far back each poll must look, and the thread that polls."""
