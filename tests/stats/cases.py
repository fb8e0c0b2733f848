"""Seeded rows for every kind of model, and the two ways in: straight into accumulators, or as events.

A row holds its prediction's fields, any outcome under `outcome`, and the seconds that took under `delay`.
"""

import math
import random
import zlib
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from benchmarks.populations import changed
from scorewatch.columns import Ragged, Table
from scorewatch.stats.accumulator import Accumulator
from scorewatch.tasks.binary.task import Binary
from scorewatch.tasks.multiclass.task import Multiclass
from scorewatch.tasks.protocol import Task
from scorewatch.tasks.ranking.task import Ranking
from scorewatch.tasks.regression.task import Regression
from scorewatch.time import SECOND

CLASSES = ["a", "b", "c", "d", "e"]
START = 1_767_261_600  # 2026-01-01 10:00 UTC


def _probability(rng):
    """Ties, thresholds, the edges of calibration bins and both ends come up often."""
    return rng.choice([rng.random(), rng.random() ** 8, rng.randrange(11) / 10])


def _binary(score=_probability, scored=1.0, decided=0.0):
    def draw(rng):
        row = {"score": score(rng)} if rng.random() < scored else {}
        label = rng.random() < (0.8 if row.get("score", 0) > 0.4 else 0.2)
        if not row or rng.random() < decided:
            row["prediction"] = int(label == (rng.random() < 0.8))
        return row | {"outcome": {"label": int(label)}}

    return draw


def _multiclass(top=5, scored=1.0, decided=0.0):
    def draw(rng):
        sizes = {
            name: rng.choice([rng.random(), rng.random() ** 9, 0.5, 0.0]) + 0.01 * (name == "a") for name in CLASSES
        }
        shares = {name: round(size / sum(sizes.values()), 9) for name, size in sizes.items()}
        row = {"probabilities": dict(sorted(shares.items(), key=lambda pair: -pair[1])[:top])}
        row = row if rng.random() < scored else {}
        if not row or rng.random() < decided:
            row["prediction"] = rng.choice(CLASSES[:4])
        return row | {"outcome": {"label": rng.choices(CLASSES, [share + 0.05 for share in shares.values()])[0]}}

    return draw


def _regression(offset=0.0, scale=1.0):
    def draw(rng):
        actual = rng.choice([rng.gauss(3, 5), rng.lognormvariate(0, 2), rng.randrange(3)])
        prediction = rng.choice([actual + rng.gauss(0.5, 2), actual * rng.random(), actual])
        row = {"prediction": offset + scale * prediction, "outcome": {"actual": offset + scale * actual}}
        return row | ({"baseline": offset + scale * rng.gauss(3, 5)} if rng.random() < 0.8 else {})

    return draw


def _ranking(length):
    def draw(rng):
        pool = [f"item {number}" for number in range(length + 3)]
        judged = rng.sample(pool, rng.choice([0, 1, rng.randrange(len(pool))]))
        items = rng.sample(pool, rng.choice([length, rng.randrange(length)]))
        return {"items": items, "outcome": {"relevance": {item: rng.randrange(4) for item in judged}}}

    return draw


class Case(NamedTuple):
    settings: Task
    draw: Callable
    most: int = 200

    def rows(self, seed, count, weighted):
        rng, rows = random.Random(seed), []
        for _ in range(min(count, self.most)):
            row = self.draw(rng) | {"delay": rng.randrange(1, 80_000), "censored": rng.random() < 0.05}
            row["weight"] = rng.choice([1.0, 20.0, rng.uniform(0.1, 5)]) if weighted else 1.0
            if rng.random() < 0.1:
                del row["outcome"]
            rows.append(row)
        return rows


_BINARY = Binary(
    threshold=[0.5, 0.2, 0.9],
    beta=0.5,
    costs={"false_positive": 2.0, "false_negative": 25.0},
    target_precision=0.75,
    target_recall=0.6,
    target_false_positive_rate=0.2,
    review_capacity=8,
)
_REGRESSION = Regression(features=2, quantile=0.8)
CASES = {
    "probabilities": Case(_BINARY, _binary()),
    "clipped": Case(changed(_BINARY, log_loss_clip=0.01), _binary(decided=0.5)),
    "decisions only": Case(_BINARY, _binary(scored=0)),
    "some without a score": Case(_BINARY, _binary(scored=0.6)),
    "logits": Case(changed(_BINARY, score_scale="logit", threshold=[0.0, -2.0]), _binary(lambda r: r.gauss(0, 5))),
    "raw scores": Case(
        changed(_BINARY, score_scale="raw", threshold=[10.0, 700.0]),
        _binary(lambda r: r.choice([r.gauss(0, 1e3), float(r.randrange(-2, 12)), -0.0])),
    ),
    "all classes": Case(Multiclass(), _multiclass()),
    "top two classes": Case(Multiclass(log_loss_clip=1e-4), _multiclass(top=2)),
    "class decisions only": Case(Multiclass(), _multiclass(scored=0)),
    "class decisions and probabilities": Case(Multiclass(), _multiclass(scored=0.7, decided=0.5)),
    "numbers": Case(_REGRESSION, _regression()),
    "epoch seconds": Case(_REGRESSION, _regression(offset=1.7e9, scale=10)),
    "tiny numbers": Case(_REGRESSION, _regression(scale=1e-9)),
    "exponential gain": Case(Ranking(), _ranking(12)),
    "linear gain": Case(Ranking(gain="linear", k=[2, 20]), _ranking(12)),
    "1,000 items": Case(Ranking(k=[10, 1000]), _ranking(1000), most=8),
}


def top_class(row):
    """Of classes that tie, the first by name."""
    return min(row["probabilities"], key=lambda name: (-row["probabilities"][name], name))


def _ragged(lists, kind):
    return Ragged.of(np.array([len(each) for each in lists], int), np.array([x for each in lists for x in each], kind))


def _hashes(lists):
    return _ragged([[zlib.crc32(item.encode()) for item in items] for items in lists], np.uint64)


def _code(name):
    return CLASSES.index(name) + 1


def _task_columns(task, rows):
    outcomes = [row.get("outcome", {}) for row in rows]
    if task == "binary":
        return {
            "score": [row.get("score", math.nan) for row in rows],
            "decision": [row.get("prediction", -1) for row in rows],
            "value": [float(outcome.get("label", 0)) for outcome in outcomes],
        }
    if task == "regression":
        return {
            "prediction": [row["prediction"] for row in rows],
            "baseline": [row.get("baseline", math.nan) for row in rows],
            "value": [outcome.get("actual", 0.0) for outcome in outcomes],
        }
    if task == "ranking":
        judged = [outcome.get("relevance", {}) for outcome in outcomes]
        grades = _ragged([each.values() for each in judged], float)
        return {"items": _hashes(row["items"] for row in rows), "judged": _hashes(judged), "grades": grades}
    logged = [row.get("probabilities", {}) for row in rows]
    top = [_code(top_class(row)) if "probabilities" in row else 0 for row in rows]
    return {
        "prediction": [_code(r["prediction"]) if "prediction" in r else t for r, t in zip(rows, top, strict=True)],
        "top": top,
        "confidence": [max(each.values(), default=0.0) for each in logged],
        "classes": _ragged([list(map(_code, each)) for each in logged], np.uint16),
        "probabilities": _ragged([each.values() for each in logged], float),
        "value": [float(_code(outcome.get("label", "a"))) for outcome in outcomes],
    }


def _table(task, rows, sign):
    columns = {name: [row[name] for row in rows] for name in ("weight", "censored")} | _task_columns(task, rows)
    columns |= {"delay": [row["delay"] * SECOND for row in rows], "sign": [sign] * len(rows)}
    return Table({name: np.array(each) if isinstance(each, list) else each for name, each in columns.items()})


class Pane:
    def __init__(self, settings, rows=()):
        self.catalogue = settings.catalogue
        self.accumulator = Accumulator(self.catalogue.reading_type.layouts(False))
        self.serve(rows)
        self.label(rows)

    def _add(self, step, rows, sign):
        if rows:
            settings = self.catalogue.settings
            step(settings, _table(settings.name, rows, sign)).into([self.accumulator], np.zeros(len(rows), int))

    def serve(self, rows):
        self._add(self.catalogue.reading_type.served, rows, 1.0)

    def label(self, rows, sign=1.0):
        self._add(self.catalogue.reading_type.labelled, [row for row in rows if "outcome" in row], sign)

    def estimates(self, *others):
        return self.catalogue.estimates(self.catalogue.read([pane.accumulator for pane in (self, *others)]))


def events(rows):
    """The predictions and the outcomes."""
    predictions = [
        {"id": number, "ts": START} | {key: value for key, value in row.items() if key not in ("outcome", "delay")}
        for number, row in enumerate(rows)
    ]
    outcomes = [
        {"id": n, "ts": START + row["delay"]} | row["outcome"] for n, row in enumerate(rows) if "outcome" in row
    ]
    return predictions, outcomes


def config_keys(settings):
    """What a config must say to get these settings. Review capacity is left out, since it depends on the time span."""
    return {"task": settings.name} | settings.model_dump(exclude_unset=True, exclude={"review_capacity"})
