"""The running program: one monitor's loop, and the service, the cluster and the replay that drive it."""
