import numpy as np
import pytest

from scorewatch.time import DAY, HOUR, floor, wall_clock
from tests.driving import Agent, write_lines
from tests.servers import wait_until

HOSTILE = ["<script>window.hacked=1</script>", '=HYPERLINK("x")', 'a"b\\c\nd']


def fraud_events(days=21, bad_from=13, size=1500):
    """A model whose ordering gets worse, with segment values and a version that look like code."""
    random, start = np.random.default_rng(0), floor(wall_clock(), DAY) - days * DAY
    moments = np.sort(random.uniform(0, days + (wall_clock() % DAY) / DAY - 0.05, days * size))
    labels = random.random(len(moments)) < 0.1
    scores = 1 / (
        1 + np.exp(4.2 - 2 * (random.normal(size=len(moments)) + labels * np.where(moments < bad_from, 2.0, 1.3)))
    )
    rows = list(
        enumerate(zip((start + moments * DAY).astype(int).tolist(), scores.tolist(), labels.tolist(), strict=True))
    )
    predictions = [
        {"id": n, "ts": ts, "score": score, "version": "<b>v1", "region": HOSTILE[n % 3]} for n, (ts, score, _) in rows
    ]
    return predictions, [{"id": n, "ts": ts + HOUR, "label": label} for n, (ts, _, label) in rows]


def fraud_agent(folder, **top):
    for name, events in zip(("predictions", "outcomes"), fraud_events(), strict=True):
        write_lines(folder / f"{name}.jsonl", events)
    monitor = {"task": "binary", "horizon": "6h", "segments": ["region"], "windows": ["2d", "7d"], "reference_days": 7}
    monitor |= {name: {"files": f"{name}.jsonl"} for name in ("predictions", "outcomes")}
    monitor |= {"model_card": {"pr_auc": 0.67}, "labels": {"team": "risk"}}
    return Agent(folder, {"monitors": {"model": monitor}} | top)


@pytest.fixture(scope="module")
def falling(tmp_path_factory):
    """A running agent that has caught up with that model."""
    with fraud_agent(tmp_path_factory.mktemp("agent")) as agent:
        wait_until(lambda: agent.status()["caught_up"] and agent.status()["verdict"] == "retrain", 60, "a verdict")
        wait_until(lambda: agent.summary()["events"] == agent.status()["events"], 60, "a checkpoint")
        yield agent
