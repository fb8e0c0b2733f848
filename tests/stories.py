"""Simulated models whose rows go straight into a monitor's panes, for tests and benchmarks of rules and verdicts."""

from pathlib import Path
from statistics import NormalDist

import numpy as np

from scorewatch.alerts.engine import Engine, EngineState
from scorewatch.columns import Coded, Ragged, Table
from scorewatch.tasks.binary.reading import sigmoid
from scorewatch.time import DAY, HOUR, parse_instant
from scorewatch.windows.clocks import move_clocks
from scorewatch.windows.history import History, HistoryState
from tests.driving import monitor_config

START = parse_instant("2020-01-06")  # a Monday
_HEALTHY_CENTRE, _HEALTHY_SPREAD = NormalDist().inv_cdf(0.972) * np.hypot(1, 1.21), 1.21


class Story:
    """A monitor without a ledger. Each call of `tell` adds some rows, labels and all, and moves both clocks."""

    def __init__(self, seed=0, **settings):
        self.random = np.random.default_rng(seed)
        self.config = monitor_config(Path(), **{"horizon": "1d", "settle": "0s"} | settings)
        self.history = History(
            self.config, HistoryState(first=START, scored=True, classes=[f"class {n}" for n in range(5)])
        )
        self.engine = Engine(self.history, EngineState())
        self.now = START

    @property
    def day(self):
        return (self.now - START) / DAY

    def tell(self, rows, span=DAY, version="v1", labelled=1.0, **segments):
        self.add(rows, span, version, labelled, **segments)
        self.wait(span)

    def add(self, rows, span=DAY, version="v1", labelled=1.0, **segments):
        """`version` and each segment are one name, or a name for every row."""
        history, task, settings, size = (
            self.history,
            self.config.catalogue.reading_type,
            self.config.catalogue.settings,
            rows.size,
        )
        rows = Table(rows, weight=np.ones(size), censored=np.zeros(size, np.uint8), delay=np.full(size, HOUR))
        rows["ts"] = self.now + ((rows.pop("moment") if "moment" in rows else self.random.random(size)) * span).astype(
            int
        )
        for name, values in {"version": version, **{f"segment {key}": each for key, each in segments.items()}}.items():
            rows[name] = Coded(np.zeros(size, int), [values]) if isinstance(values, str) else values
        rows = history.encode(rows)
        history.add(task.served(settings, rows), rows)
        if (rows := rows if labelled == 1 else rows.where(self.random.random(size) < labelled)).size:
            history.add(task.labelled(settings, rows), rows)

    def wait(self, span):
        self.now += span
        move_clocks(self.history, {"predictions": self.now, "outcomes": self.now})
        self.engine.advance()
        self.history.coarsen()

    def incidents(self, name=None):
        return [i for i in self.engine.state.lifecycle.incidents if name in (None, i.name)]

    @property
    def pages(self):
        return [incident for incident in self.incidents() if incident.delivered_severity == "critical"]


def fraud(random, size=20_000, fall=0.0, prevalence=0.005, bursty=False, shift=0.0):
    """ROC-AUC 0.97 and PR-AUC 0.58, which is 0.44 where `fall` is 1. `shift` is added to the log-odds.

    Bursty: positives come in clusters of mean 2, the day's prevalence varies by 20% and its PR-AUC by 0.03.
    """
    if bursty:
        prevalence, fall = prevalence * np.exp(0.2 * random.normal()), fall + 0.03 / 0.14 * random.normal()
    clusters = random.binomial(size, prevalence / (1 + bursty))
    members = np.repeat(np.arange(clusters), random.geometric(0.5, clusters) if bursty else 1)
    spread = _HEALTHY_SPREAD - 0.2 * fall
    centre = (NormalDist().inv_cdf(0.972) - 0.052 * fall) * np.hypot(1, spread)
    signal, moment, label = random.normal(size=size), random.random(size), np.zeros(size)
    signal[: len(members)] = (centre + spread * random.normal(size=clusters))[members]
    moment[: len(members)], label[: len(members)] = random.random(clusters)[members], 1.0
    signal = (signal * 20).round() / 20  # some 200 distinct scores, so that centuries can be simulated
    log_odds = (
        np.log(0.005 / 0.995 / _HEALTHY_SPREAD) + (signal**2 - ((signal - _HEALTHY_CENTRE) / _HEALTHY_SPREAD) ** 2) / 2
    )
    return Table(score=sigmoid(log_odds + shift), decision=np.full(size, -1, np.int8), value=label, moment=moment)


def deliveries(random, size=1000, fall=0.0, season=1.0, bias=0.0):
    """Minutes to deliver, with skewed errors that are a third larger where `fall` is 1."""
    expected = season * (12 + random.gamma(4, 5, size))
    actual = expected * np.exp(0.13 * (1 + fall / 3) * random.normal(size=size))
    return Table(prediction=(expected + bias).round(), value=actual.round())


def intents(random, size=1000, fall=0.0):
    """Five classes, logged as a decision. Macro-F1 is 0.78, and 0.61 where `fall` is 1."""
    label = random.choice(5, size, p=[0.4, 0.25, 0.2, 0.1, 0.05]) + 1
    predicted = np.where(random.random(size) < 0.22 + 0.2 * fall, random.integers(1, 6, size), label).astype(np.uint16)
    none = np.zeros(size + 1, int)
    return Table(
        prediction=predicted,
        top=np.zeros(size, np.uint16),
        confidence=np.zeros(size),
        value=label.astype(float),
        classes=Ragged(none, np.empty(0, np.uint16)),
        probabilities=Ragged(none, np.empty(0)),
    )


def searches(random, size=1000, fall=0.0):
    """Ten results and their clicks, of which a quarter are lost where `fall` is 1."""
    items = random.integers(1, 1 << 62, (size, 10)).astype(np.uint64)
    clicked = random.random((size, 10)) < (1 - fall / 4) * 0.45 / np.arange(1, 11) ** 1.2
    judged = Ragged.of(clicked.sum(axis=1), items[clicked])
    grades = Ragged(judged.offsets, np.ones(clicked.sum()))
    return Table(items=Ragged.of(np.full(size, 10), items.ravel()), judged=judged, grades=grades, value=np.zeros(size))


MODELS = {"binary": fraud, "regression": deliveries, "multiclass": intents, "ranking": searches}
