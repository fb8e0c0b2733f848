"""Runs one seed, and compares the outcome with the oracle's."""

import math
import random
import shutil
from collections import Counter, deque
from contextlib import nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from scorewatch.time import DAY, HOUR, MINUTE, SECOND
from scorewatch.windows.history import Period
from scorewatch.windows.panes import WHOLE, Scope
from tests.driving import stored_summary
from tests.simulation import oracle
from tests.simulation.cluster import Cluster
from tests.simulation.crashes import STEPS, Crash, crash_when
from tests.simulation.process import NOW, START, Process, new_topics, topic_config
from tests.simulation.workload import CLASSES, ORDERS, TASKS, Workload

_MAX_STEPS = 20_000


class Simulation:
    keyed = False

    def __init__(self, seed, folder):
        """One seed in 25 has a single event in each batch, and a restart after each."""
        self.rng = rng = random.Random(seed)
        self.one_by_one = seed % 25 == 24
        size = 8 if self.one_by_one else rng.choice([15, 40, 100])
        self.workload = Workload(rng, TASKS[seed % len(TASKS)], size, rng.choice(list(ORDERS)), self.keyed)
        # The first lives may run under other settings, which the last must apply to all that they read.
        changes = [{}, {}, {"default_label": None}, {"horizon": f"{2 * self.workload.horizon // HOUR}h"}]
        self.first_settings = self.workload.settings | rng.choice(changes)
        self.folder, self.config = folder, topic_config(folder, **self.workload.settings)
        self.topics = new_topics(**self.workload.partitions)
        self.unsent = deque(self.workload.deliveries)
        self.burst = rng.choice([len(self.unsent) // 8, len(self.unsent) // 2, 10 * len(self.unsent)])
        self.now, self.faults, self.steps = NOW, Counter(), 0

    def run(self):
        rng = self.rng
        with (
            patch.multiple(
                "scorewatch.ledger.index", _SPILL_CELLS=rng.choice([0, 200]), _MAX_RUN_CELLS=rng.choice([400, 1e9])
            ),
            patch("scorewatch.ledger.ledger._MAX_PAIRS", rng.choice([20, math.inf, math.inf])),
            patch("scorewatch.ledger.ledger._RECOUNT_ROWS", rng.choice([4, 100_000])),
            patch("scorewatch.feed.feed._READ_SECONDS", rng.choice([-1, math.inf])),  # so that no run depends on speed
        ):
            self.work()

    def work(self):
        while not self._live():
            self.faults["restart"] += 1
        with Process(self.folder, self.config, self.topics) as process:
            compare(self.workload, process.drain(self.now).save())

    def _live(self):
        """From a start to a crash. Says whether all is read and saved."""
        rng = self.rng
        doomed = not self.one_by_one and self.faults["restart"] < 4
        config = self.config if self.faults["restart"] else topic_config(self.folder, **self.first_settings)
        with Process(self.folder, config, self.topics, rng) as process:
            process.feed.batch_rows = 0 if self.one_by_one else rng.choice([24, 100, 100_000])
            try:
                with crash_when(rng.choice(list(STEPS)), rng.choice([0, 1, 2, 5])) if doomed else nullcontext():
                    while True:
                        self._disturb()
                        news = process.step(self.now)
                        if not self.unsent and self._all_read(process):
                            for topic in self.topics.values():
                                topic.down, topic.lagging = False, set()
                            process.save()
                            return True
                        if news and (self.one_by_one or rng.random() < 0.3):
                            process.save()
                        if (news and self.one_by_one) or (doomed and rng.random() < 0.05):
                            return False
            except Crash as crash:
                self.faults[str(crash)] += 1
                return False

    def _all_read(self, process):
        """A feed that was busy with what it held has not looked for the latest records."""
        lanes = process.checkpoint.feed.lanes
        return process.drained and all(
            not log or (name in lanes[stream] and lanes[stream][name].cursor == {"offset": len(log)})
            for stream, topic in self.topics.items()
            for name, log in topic.logs.items()
        )

    def _disturb(self):
        rng, unsent = self.rng, self.unsent
        self.steps += 1
        assert self.steps < _MAX_STEPS, "the feed has stopped moving"
        self.now += rng.choice([SECOND, SECOND, MINUTE, MINUTE, HOUR])
        count, at = rng.randint(0, self.burst), None
        while unsent and (count > 0 or unsent[0].at == at):
            delivery, count = unsent.popleft(), count - 1
            self.topics[delivery.stream].append([delivery.record], delivery.partition)
            at = delivery.at
        for topic in self.topics.values():
            topic.most = 1 if self.one_by_one else rng.choice([3, 30, 1000])
            topic.down = rng.random() < (0.5 if topic.down else 0.03)
            topic.lagging = {name for name in topic.logs if rng.random() < (0.7 if name in topic.lagging else 0.05)}


class ClusterSimulation(Simulation):
    """Members are killed, lose their disks, and have their shards moved, also while they believe they own them."""

    keyed = True

    def work(self):
        rng, workload = self.rng, self.workload
        classes = {"classes": CLASSES} if workload.task == "multiclass" else {}
        with Cluster(self.folder, self.first_settings | classes, rng=rng, **workload.partitions) as cluster:
            self.topics = cluster.topics
            self._rebalance(cluster, "abc")
            while self.unsent:
                self._disturb()
                cluster.step(rng.choice([1, 10, 60]))
                if rng.random() < 0.3:
                    self._rebalance(cluster, rng.sample("abc", rng.randint(0, 1)))
            for topic in self.topics.values():
                topic.down, topic.lagging, topic.most = False, set(), 1000
            cluster.settings = workload.settings | classes
            self._rebalance(cluster, "abc")
            compare_summary(workload, stored_summary(cluster.settle().members["a"].stored()))

    def _rebalance(self, cluster, killed):
        for name in killed:
            self.faults["restart"] += 1
            if self.rng.random() < 0.5:
                shutil.rmtree(self.folder / name, ignore_errors=True)
            cluster.start(name)
        owners = [self.rng.choice("abc") for _ in self.topics["predictions"].logs]
        cluster.coordinator.assign(**{name: [n for n, owner in enumerate(owners) if owner == name] for name in "abc"})


def _agree(where, got, expected):
    for name, value in expected.items():
        found = got.get(name)
        same = found is value if None in (found, value) else math.isclose(found, value, rel_tol=1e-9, abs_tol=1e-9)
        assert same, f"{where}: {name} is {found}, and the oracle says {value}"


def compare_summary(workload, document):
    counts, rows = oracle.join(workload)
    _agree("events", document["events"], {name: counts[name] for name in document["events"]})
    results = {(result["version"], result["segment_value"]): result for result in document["results"]}
    wanted = {(None, None), *((p["version"], None) for p, _ in rows), *((None, p["region"]) for p, _ in rows)}
    assert wanted <= results.keys(), f"there is no result for {wanted - results.keys()}"
    for (version, region), result in results.items():
        part = [(p, label) for p, label in rows if version in (None, p["version"]) and region in (None, p["region"])]
        got = {name: metric["value"] for name, metric in result["metrics"].items()} | {"samples": result["samples"]}
        _agree(f"version {version}, region {region}", got, oracle.metrics(workload.task, part))


def compare(workload, process):
    compare_summary(workload, process.summary())
    history, rows = process.monitor.history, oracle.join(workload)[1]
    clocks = {"settled": history.state.settled, "provisional": history.state.clocks["predictions"]}
    assert clocks["provisional"] <= max(delivery.at for delivery in workload.deliveries), "a stray moved the clock"
    for scope in WHOLE, Scope(None, "region", "n"):
        periods = [Period(START + DAY, START + 3 * DAY)] if history.needed_from <= START else []
        for window in history.config.windows:
            periods.append(history.bounds("settled", window, scope != WHOLE, clocks["settled"]))
            start = history.bounds("provisional", window, scope != WHOLE, clocks["provisional"]).start
            periods.append(Period(max(start, START - 10 * DAY), START + 100 * DAY))
        for period in periods:
            part = [
                r for r in rows if period.start <= r[0]["ts"] < period.end and scope.value in (None, r[0]["region"])
            ]
            reading, expected = history.read(scope, period), oracle.metrics(workload.task, part)
            estimates = history.catalogue.estimates(reading, [history.catalogue[name] for name in expected])
            got = {name: estimate.value for name, estimate in estimates.items()} | {"samples": reading.samples}
            _agree(f"window {period} of {scope!r}", got, expected)


def simulate(seed, cluster=False):
    """Returns how often each fault struck."""
    with TemporaryDirectory(prefix="scorewatch-") as folder:
        simulation = (ClusterSimulation if cluster else Simulation)(seed, Path(folder))
        try:
            simulation.run()
        except Exception as error:
            error.add_note(
                f"To repeat this: python -m tests.simulation --first {seed} --seeds 1{' --cluster' if cluster else ''}"
            )
            raise
    return simulation.faults
