"""Binary models."""
