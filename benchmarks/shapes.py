"""Backtests of one size in many shapes. What a day costs depends on how much there is to judge on it."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.inputs import least_cost, replay_command
from scorewatch.tasks.binary.reading import sigmoid

_DAY = 86_400
_END = 1_760_000_000


class Shape(NamedTuple):
    """How a job differs from a year of a healthy binary model, with eight regions and labels that take hours."""

    settings: Mapping = MappingProxyType({})
    days: int = 365
    regions: int = 8
    versions: int = 1  # one after another
    delay: int = _DAY // 4  # on average
    healthy: float = 1.0  # the share of the time before its scores turn to noise
    shuffled: bool = False


def _rule(metric, view):
    return {"alerts": [{"name": "Own", "metric": metric, "window": "1d", "view": view, "above": 0.99}]}


SHAPES = {
    "A year, with eight regions": Shape(),
    "Its files in random order": Shape(shuffled=True),
    "Broken from its fifth month on": Shape(healthy=0.4),
    "With a window of an hour": Shape({"windows": ["1h", "1d", "7d"]}),
    "With 500 regions": Shape({"max_segment_values": 500}, regions=500),
    "With a new version every day": Shape(versions=365),
    "With only positives reported, after ten days on average": Shape(
        {"horizon": "60d", "default_label": 0}, delay=10 * _DAY
    ),
    "Spread over ten years": Shape(days=3650),
    "With a rule of your own on a settled day": Shape(_rule("roc_auc", "settled")),
    "With one on a provisional day, of a metric that needs no labels": Shape(_rule("output_mean", "provisional")),
    "The same, of a metric that needs labels": Shape(_rule("roc_auc", "provisional")),
}


def _write(folder, shape, size):
    random = np.random.default_rng(0)
    ids = np.arange(size)
    times = _END - np.sort(random.integers(shape.days * _DAY, size=size))[::-1]
    scores = sigmoid(random.normal(-3, 2, size))
    labels = (random.random(size) < scores).astype(int)
    known_at = times + random.exponential(shape.delay, size).clip(1, 6 * shape.delay).astype(int)
    predictions = {
        "id": ids,
        "ts": times,
        "score": np.where(ids < shape.healthy * size, scores, random.permutation(scores)),
        "version": ids * shape.versions // size,
        "region": (random.random(size) ** 2 * shape.regions).astype(int),
    }
    reported = known_at.argsort()
    if "default_label" in shape.settings:
        reported = reported[labels[reported] > 0]
    tables = pa.table(predictions), pa.table({"id": ids, "ts": known_at, "label": labels}).take(reported)
    paths = folder / "predictions.parquet", folder / "outcomes.parquet"
    for table, path in zip(tables, paths, strict=True):
        pq.write_table(table.take(random.permutation(len(table))) if shape.shuffled else table, path)
    return paths


def shapes(folder, size):
    print(f"\n| {size:,} predictions | CPU seconds | MB |\n|---|---|---|")
    for name, shape in SHAPES.items():
        command = replay_command(folder, "config", *_write(folder, shape, size), **shape.settings)
        ((seconds, megabytes),) = least_cost([command], rounds=1)
        print(f"| {name} | {seconds:.1f} | {megabytes:.0f} |", flush=True)
