"""Simulated models whose events go through a real monitor, for tests and benchmarks of rules and verdicts."""

from pathlib import Path
from statistics import NormalDist
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa

from scorewatch.columns import Coded, Ragged, Table
from scorewatch.events.feature_columns import feature_columns
from scorewatch.events.values import mix
from scorewatch.ledger.columns import prediction_columns
from scorewatch.monitor import Arrivals, Monitor, MonitorState
from scorewatch.tasks.binary.reading import sigmoid
from scorewatch.time import DAY, parse_instant
from scorewatch.windows.history import HistoryState
from tests.driving import monitor_config

START = parse_instant("2020-01-06")  # a Monday
_HEALTHY_CENTRE, _HEALTHY_SPREAD = NormalDist().inv_cdf(0.972) * np.hypot(1, 1.21), 1.21


class Story:
    """A monitor that is told rows with their labels, and takes in each event when its time has come.

    Besides a task's own columns, rows may have `moment` (0 to 1 within the span), `delay` (until the label's time),
    `held` (from then until it arrives), `weight` and `censored`.
    """

    def __init__(self, seed=0, every=0, **settings):
        """With `every`, events are taken in only that often, as from a backlog."""
        self.random = np.random.default_rng(seed)
        self.config = monitor_config(Path(), **{"horizon": "1d", "settle": "0s"} | settings)
        self._folder = TemporaryDirectory(prefix="story-")
        state = MonitorState(HistoryState(first=START, classes=[f"class {n}" for n in range(5)]))
        self.monitor = Monitor(self.config, Path(self._folder.name), state, live=False)
        self.history = self.monitor.history
        self.engine = self.monitor.engine
        self.now = START
        self._every = every
        self._taken_to = START
        self._ids = 0
        self._predictions = []
        self._outcomes = Table()

    @property
    def day(self):
        return (self.now - START) / DAY

    def tell(self, rows, span=DAY, version="v1", labelled=1.0, features=None, **segments):
        self.add(rows, span, version, labelled, features, **segments)
        self.wait(span)

    def add(self, rows, span=DAY, version="v1", labelled=1.0, features=None, **segments):
        """`version` and each segment are one name, or a name for every row."""
        task = self.config.task
        size = rows.size
        keys = mix(np.arange(self._ids, self._ids + size, dtype=np.uint64))
        self._ids += size
        ts = self.now + ((rows["moment"] if "moment" in rows else self.random.random(size)) * span).astype(np.int64)
        columns = prediction_columns(task)
        predictions = Table({name: rows[name] if name in rows else kind.filled(size) for name, kind in columns.items()})
        predictions |= {"key": keys, "ts": ts}
        for name, values in {"version": version, **{f"segment {key}": each for key, each in segments.items()}}.items():
            predictions[name] = Coded(np.zeros(size, int), [values]) if isinstance(values, str) else values

        predictions |= feature_columns({name: pack(values) for name, values in (features or {}).items()}, False)
        self._predictions.append(predictions)
        if not labelled:
            return
        outcomes = Table(key=keys, ts=ts + rows.get("delay", 0), value=rows["value"])
        outcomes |= {name: rows[name] for name in task.judgement_columns}
        outcomes["arrives"] = outcomes["ts"] + rows.get("held", 0)
        reported = (self.random.random(size) < labelled) & (predictions["censored"] == 0)
        if self.config.default_label is not None:
            reported &= (
                rows["judged"].lengths > 0 if "judged" in rows else rows["value"] != self.monitor.ledger.terms.default
            )
        self._outcomes = Table.stack([self._outcomes, outcomes.where(reported)])

    def wait(self, span):
        self.now += span
        if self.now - self._taken_to >= self._every:
            self.catch_up()

    def catch_up(self):
        self._taken_to = self.now
        due = self._outcomes.get("arrives", np.empty(0)) < self.now
        outcomes = Table({name: column for name, column in self._outcomes.where(due).items() if name != "arrives"})
        self._outcomes = self._outcomes.where(~due)
        batch = {
            "predictions": Arrivals(Table.stack(self._predictions) if self._predictions else Table(), clock=self.now),
            "outcomes": Arrivals(outcomes, clock=self.now),
        }
        self._predictions = []
        self.monitor.record(batch, None)
        self.engine.advance()
        self.history.coarsen()
        self.monitor.ledger.expire(self.now - self.config.horizon - 14 * DAY)
        self.monitor.ledger.tidy()

    def incidents(self, name=None):
        return [i for i in self.engine.state.lifecycle.incidents if name in (None, i.name)]

    @property
    def pages(self):
        return [incident for incident in self.incidents() if incident.delivered_severity == "critical"]


def pack(values):
    return pa.array(values, from_pandas=True) if isinstance(values, np.ndarray) else values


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

    log_odds = (
        np.log(0.005 / 0.995 / _HEALTHY_SPREAD) + (signal**2 - ((signal - _HEALTHY_CENTRE) / _HEALTHY_SPREAD) ** 2) / 2
    )
    return Table(score=sigmoid(log_odds + shift), value=label, moment=moment)


COLLAPSE = 0.353
FALL = 0.136


def chargebacks(random, size=20_000, lost=0.0, slower=1.0, reviewed=0.0):
    """The healthy fraud model's scores, with labels that take a median of seven days.

    A share `lost` of the fraud falls on rows at random, which moves no score. PR-AUC is 0.25 at `COLLAPSE`, and 0.44
    at `FALL`. A share `reviewed` of the high scores gets its label within hours.
    """
    rows = fraud(random, size)
    if lost:
        moved = (rows["value"] == 1) & (random.random(size) < lost)
        rows["value"][moved] = 0.0
        rows["value"][random.integers(0, size, moved.sum())] = 1.0
    days = slower * random.lognormal(np.log(7), 0.8, size)
    if reviewed:
        days = np.where((rows["score"] > 0.3) & (random.random(size) < reviewed), random.random(size) / 4, days)
    return Table(rows, delay=(days * DAY).astype(np.int64))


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
