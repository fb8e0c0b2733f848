"""Restarts change no alert: the same hours of traffic, once undisturbed and once with crashes, raise the same."""

import random

import pytest

from scorewatch.time import HOUR, MINUTE, SECOND
from tests.simulation.process import NOW, START, Process, new_topics, topic_config

SETTINGS = {
    "task": "regression",
    "horizon": "2h",
    "settle": "1h",
    "windows": ["1d", "3d"],
    "reference_days": 3,
    "default_rules": {"OutputDrifted": {"for": "8h"}, "OutputBroken": {"for": "3h"}, "QualityFell": {"for": "5h"}},
    "alerts": [{"name": "MaeHigh", "metric": "mae", "window": "1d", "above": 3, "for": "4h"}],
}


def hours(seed):
    """A model whose output drifts or breaks for some days."""
    rng = random.Random(seed)
    start = rng.randrange(4 * 24, 6 * 24)
    factor, end = rng.choice([1.6, 60]), start + rng.randrange(72, 96)
    for hour in range(12 * 24):
        rows = [(f"{hour}-{n}", START + hour * HOUR + n * 5 * MINUTE, rng.gauss(30, 4)) for n in range(12)]
        scale = factor if start <= hour < end else 1
        yield (
            [{"id": id, "ts": ts, "prediction": scale * (actual + rng.gauss(0, 1))} for id, ts, actual in rows],
            [{"id": id, "ts": ts, "actual": actual} for id, ts, actual in rows],
        )


def alerts(folder, seed, restarts):
    config, topics, rng = topic_config(folder, **SETTINGS), new_topics(), random.Random(seed)
    process = Process(folder, config, topics)
    for hour, (predictions, outcomes) in enumerate(hours(seed)):
        topics["predictions"].append(predictions)
        topics["outcomes"].append(outcomes)
        process.drain(NOW + hour * SECOND)
        if rng.random() < restarts:
            process.save().loop.close()
            process = Process(folder, config, topics)
    with process:
        return [(a["name"], a["started"], a["ended"], a["part_of"]) for a in process.save().summary()["alerts"]]


@pytest.mark.parametrize("seed", range(3))
def test_restarts_neither_delay_nor_add_an_alert(tmp_path, seed):
    undisturbed = alerts(tmp_path / "undisturbed", seed, restarts=0)
    assert len(undisturbed) >= 3
    assert alerts(tmp_path / "restarted", seed, restarts=0.2) == undisturbed
