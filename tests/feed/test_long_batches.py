"""A backlog is read many days at a time, and must raise what it would have if read day by day."""

import random
from unittest.mock import patch

import pytest

from scorewatch.time import DAY, HOUR
from tests.driving import replay_events, summary_of
from tests.simulation.process import START

ROWS = 120  # a day
DAYS = 130
TROUBLE = range(100 * ROWS, 108 * ROWS)


def healthy(number, prediction, outcome):
    pass


def errors_grow(number, prediction, outcome):
    outcome["actual"] += 6 * (number in TROUBLE)


def unit_changes(number, prediction, outcome):
    prediction["prediction"] *= 60 if number in range(TROUBLE.start + 40, TROUBLE.stop) else 1


def labels_come_in_bulk(number, prediction, outcome):
    outcome["ts"] = max(outcome["ts"], START + 108 * DAY) if number in TROUBLE else outcome["ts"]


def ids_change(number, prediction, outcome):
    outcome["id"] = f"x{number}" if number in TROUBLE[: 2 * ROWS] else outcome["id"]


def labels_are_rejected(number, prediction, outcome):
    outcome["actual"] = "n/a" if number in TROUBLE[: ROWS // 2] else outcome["actual"]


def values_come_and_go(number, prediction, outcome):
    prediction["campaign"] = f"{number // ROWS}-{number % 8}"


def found(folder, story):
    rng = random.Random(1)
    predictions, outcomes = [], []
    for number in range(DAYS * ROWS):
        ts, actual = START + number * DAY // ROWS, rng.gauss(30, 8)
        predictions.append({"id": number, "ts": ts, "prediction": actual + rng.gauss(0, 1), "campaign": "a"})
        outcomes.append({"id": number, "ts": ts + HOUR, "actual": actual})
        story(number, predictions[-1], outcomes[-1])
    outcomes.sort(key=lambda outcome: outcome["ts"])
    folder.mkdir()
    settings = {"task": "regression", "horizon": "10d", "settle": "2h", "windows": ["1d"], "segments": ["campaign"]}
    document = summary_of(replay_events(folder, predictions, outcomes, **settings))
    alerts = sorted((alert["name"], alert["started"][:10]) for alert in document["alerts"])
    return alerts, [(result["segment_value"], result["samples"]) for result in document["results"]]


@pytest.mark.parametrize(
    ("story", "alert"),
    [
        (healthy, None),
        (errors_grow, "QualityFell"),
        (unit_changes, "OutputBroken"),
        (labels_come_in_bulk, "OutcomesSilent"),
        (ids_change, "OutcomesUnmatched"),
        (labels_are_rejected, "RejectsRising"),
        (values_come_and_go, None),
    ],
)
def test_long_batches_raise_the_alerts_that_daily_ones_do(tmp_path, story, alert):
    alerts, rows = found(tmp_path / "long", story)
    with patch("scorewatch.feed.stretch.LONGEST_BATCH", DAY):
        assert (alerts, rows) == found(tmp_path / "daily", story)
    assert alert in dict(alerts) if alert else alerts == []
