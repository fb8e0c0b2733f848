"""Events that are posted over HTTP: from a request's body to its stream's spool."""
