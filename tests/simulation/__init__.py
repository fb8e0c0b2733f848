"""One seed picks a workload and its faults. The real feed, monitor and store must then agree with a plain oracle."""
