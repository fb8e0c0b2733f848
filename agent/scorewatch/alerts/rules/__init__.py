"""The default rules, each in a file of its own."""
