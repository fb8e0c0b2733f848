"""What scorewatch is timed against. Each peer is a script that does one job and prints its answers as a JSON line.

An answer is over all regions and is named as scorewatch names the metric; `joined` counts the joined rows.
No peer checkpoints, validates or alerts. `environments.python_for` gives the interpreter for river and Flink.
"""
