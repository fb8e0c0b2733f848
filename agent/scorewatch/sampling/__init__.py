"""What the columns of sample records seem to hold. `init` and the tasks draft a config from this."""
