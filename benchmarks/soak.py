"""python -m benchmarks.soak: memory and disk over a simulated year of constant traffic.

A fraud model with a new version every day goes through the real feed, monitor, store and snapshots, with a
checkpoint after each batch. The topics hold one day at a time, so what is measured is the monitor.
"""

import argparse
import heapq
import json
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from scorewatch.cli import tune
from scorewatch.runtime.publisher import Publisher
from scorewatch.snapshot import Health
from scorewatch.time import DAY, SECOND
from tests.simulation.process import NOW, START, Process, new_topics, topic_config


class Log(list):
    """Keeps its offsets while it lets go of the records that were read."""

    dropped = 0

    def __len__(self):
        return self.dropped + super().__len__()

    def __getitem__(self, offsets):
        return super().__getitem__(slice(offsets.start - self.dropped, offsets.stop - self.dropped))

    def replace(self, records):
        self.dropped = len(self)
        self[:] = records


def days(rows):
    """Each day's predictions, and the outcomes that fall due on it."""
    rng, due = np.random.default_rng(0), []
    for day in range((NOW - START) // DAY):
        times = (START + day * DAY + np.arange(rows) * DAY // rows) // SECOND
        labels = rng.random(rows) < 0.05
        scores = 1 / (1 + np.exp(4 - 3 * labels - 1.2 * rng.standard_normal(rows)))
        delays = rng.integers(0, 6 * DAY // SECOND, rows)
        predictions, outcomes = [], []
        for row, (ts, score, label, delay) in enumerate(np.rec.fromarrays([times, scores, labels, delays]).tolist()):
            key = day * rows + row
            predictions.append({"id": key, "ts": ts, "score": score, "version": f"v{day}", "region": row % 5})
            heapq.heappush(due, (ts + delay, key, label))
        while due[0][0] <= times[-1]:
            outcomes.append(dict(zip(("ts", "id", "label"), heapq.heappop(due), strict=True)))
        yield predictions, outcomes


def resident_mb():
    return int(Path("/proc/self/status").read_text().split("VmRSS:")[1].split()[0]) / 1000


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, default=365, help="at most 500")
    parser.add_argument("--rows", type=int, default=5000, help="predictions a day")
    options = parser.parse_args()
    tune()
    topics = new_topics()
    for topic in topics.values():
        topic.logs["partition 0"], topic.most = Log(), 50_000
    print("| Day | Memory, MB | Ledger, rows | Ledger, MB | History, MB |\n|---|---|---|---|---|")
    with TemporaryDirectory(prefix="scorewatch-") as name:
        folder = Path(name)
        with Process(folder, topic_config(folder, horizon="7d", segments=["region"]), topics) as process:
            monitor = process.monitor
            publisher = Publisher("model", monitor.engine, monitor.state, 1)
            for day, streams in zip(range(1, options.days + 1), days(options.rows), strict=False):
                for topic, events in zip(topics.values(), streams, strict=True):
                    topic.logs["partition 0"].replace(json.dumps(event).encode() for event in events)
                while process.step() or not process.drained:
                    process.save()
                publisher.touch()
                publisher.publish(Health())
                if not day % 30 or day == options.days:
                    rows = monitor.ledger.predictions.size + monitor.ledger.outcomes.size
                    ledger, history = (
                        sum(p.stat().st_size for p in folder.glob(g)) / 1e6 for g in ("*.arrow", "*.db*")
                    )
                    print(f"| {day} | {resident_mb():.0f} | {rows:,} | {ledger:.1f} | {history:.1f} |", flush=True)
            print(monitor.state.events)


if __name__ == "__main__":
    main()
