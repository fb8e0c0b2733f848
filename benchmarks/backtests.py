"""Replays over long times and with many classes, as whole processes with their start-up."""

import sys

import numpy as np
import orjson

from benchmarks.inputs import least_cost, replay_command
from benchmarks.jobs import END, write_job
from benchmarks.throughput import PEERS

CLASSES = 1000


def _replay(folder, job, size, days):
    own = folder / f"{job}-{size}-{days}"
    return replay_command(own, "config", *write_job(job, own, size, days=days), task=job), own


def backtests(folder, size=1_000_000):
    year, year_folder = _replay(folder, "binary", size, 365)
    loop = [sys.executable, PEERS / "loop.py", "binary", year_folder]
    small_jobs = {
        "10 predictions, the trivial job": ("binary", 10, 7),
        "10,000 binary predictions over a year": ("binary", 10_000, 365),
        "10,000 regression predictions over a year": ("regression", 10_000, 365),
        "731 regression predictions over two years": ("regression", 731, 731),
    }
    small = [_replay(folder, *job)[0] for job in small_jobs.values()]
    (ours, _), (theirs, _), *others = least_cost([year, loop, *small])
    print(f"{size:,} predictions over a year: {ours:.2f} CPU s, {theirs / ours:.2f} times the bare loop's speed")
    for name, (seconds, _) in zip(small_jobs, others, strict=True):
        print(f"{name}: {seconds:.2f} CPU s, {seconds / others[0][0]:.1f} times the trivial job's")


def many_classes(folder, size=20_000):
    """Each prediction names a probability for every class, of which some dozens are above 0."""
    random = np.random.default_rng(0)
    names = [f"class-{number}" for number in range(CLASSES)]
    times = END - np.sort(random.integers(7 * 86_400_000, size=size))[::-1]
    paths = folder / "predictions.jsonl", folder / "outcomes.jsonl"
    with paths[0].open("wb") as predictions, paths[1].open("wb") as outcomes:
        for number, ts in enumerate(np.datetime_as_string(times, timezone="UTC").tolist()):
            shares = random.dirichlet(np.full(CLASSES, 0.003))
            probabilities = dict(zip(names, shares.round(6).tolist(), strict=True))
            event = {"id": number, "ts": ts, "region": number % 8, "probabilities": probabilities}
            predictions.write(orjson.dumps(event) + b"\n")
            label = names[random.choice(CLASSES, p=shares)]
            outcomes.write(orjson.dumps({"id": number, "ts": ts, "label": label}) + b"\n")
    ((seconds, megabytes),) = least_cost([replay_command(folder, "config", *paths, task="multiclass")])
    print(f"{size:,} predictions of {CLASSES:,} classes: {megabytes:,.0f} MB at most, {seconds:.1f} CPU s")
