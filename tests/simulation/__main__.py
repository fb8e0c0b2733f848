"""python -m tests.simulation --seeds 10000"""

import argparse
import sys
import traceback
from collections import Counter

from tests.simulation.run import simulate

parser = argparse.ArgumentParser(description="Run seeded workloads and faults against the oracle.")
parser.add_argument("--seeds", type=int, default=1000)
parser.add_argument("--first", type=int, default=0)
parser.add_argument("--cluster", action="store_true")
options = parser.parse_args()

faults, failed = Counter(), []
for done, seed in enumerate(range(options.first, options.first + options.seeds), 1):
    try:
        faults += simulate(seed, options.cluster)
    except Exception:
        failed.append(seed)
        traceback.print_exc()
    if done % 100 == 0 or done == options.seeds:
        restarts = faults["restart"]
        crashes = faults.total() - restarts
        print(f"{done:,} seeds, {restarts:,} restarts, {crashes:,} crashes in mid-step; failed: {failed}", flush=True)
sys.exit(bool(failed))
