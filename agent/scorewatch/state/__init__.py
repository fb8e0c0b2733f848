"""What is stored of a monitor: one way to restore, save, retain and migrate it, over a local or a shared back end."""
