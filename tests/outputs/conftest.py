import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from scorewatch.time import DAY, HOUR, MINUTE, floor, wall_clock
from tests.driving import Agent, write_lines
from tests.servers import wait_until

HOSTILE = ["<script>window.hacked=1</script>", '=HYPERLINK("x")', 'a"b\\c\nd']
LONG_NAME = "Llanfairpwllgwyngyllgogerychwyrndrobwllllantysiliogogogoch" * 3


def fraud_events(days=21, bad_from=13, size=3500):
    """A model whose ordering gets worse, with segment values and a version that look like code."""
    random, start = np.random.default_rng(0), floor(wall_clock(), DAY) - days * DAY
    moments = np.sort(random.uniform(0, days + 1, (days + 1) * size))
    labels = random.random(len(moments)) < 0.1
    scores = 1 / (
        1 + np.exp(4.2 - 2 * (random.normal(size=len(moments)) + labels * np.where(moments < bad_from, 2.0, 1.3)))
    )
    rows = list(
        enumerate(zip((start + moments * DAY).astype(int).tolist(), scores.tolist(), labels.tolist(), strict=True))
    )
    now = wall_clock() - 3 * MINUTE
    rows = [row for row in rows if row[1][0] < now]  # so that the earlier days are the same at any time of day
    predictions = [
        {"id": n, "ts": ts, "score": score, "version": "<b>v1", "region": HOSTILE[n % 3]} for n, (ts, score, _) in rows
    ]
    return predictions, [{"id": n, "ts": ts + MINUTE, "label": label} for n, (ts, _, label) in rows]


def fraud_agent(folder, **top):
    for name, events in zip(("predictions", "outcomes"), fraud_events(), strict=True):
        write_lines(folder / f"{name}.jsonl", events)
    monitor = {"task": "binary", "horizon": "6h", "segments": ["region"], "windows": ["2d", "7d"], "reference_days": 7}
    monitor |= {name: {"files": f"{name}.jsonl"} for name in ("predictions", "outcomes")}
    monitor |= {"model_card": {"pr_auc": 0.67}, "labels": {"team": "risk"}}
    return Agent(folder, {"monitors": {"model": monitor}} | top)


@pytest.fixture(scope="session")
def falling(tmp_path_factory):
    """A running agent that has caught up with that model."""
    with fraud_agent(tmp_path_factory.mktemp("agent")) as agent:
        wait_until(lambda: agent.status()["caught_up"] and agent.status()["verdict"] == "retrain", 60, "a verdict")
        wait_until(lambda: agent.summary()["events"] == agent.status()["events"], 60, "a checkpoint")
        yield agent


def deliveries(end, deployed=None, days=20, size=480):
    """Labels come after a minute. From `deployed` on, a new version has errors four times as large."""
    random = np.random.default_rng(0)
    times = np.linspace(end - days * DAY, end, days * size).astype(np.int64)
    is_new = times >= (deployed or end + 1)
    actual = random.normal(60, 20, len(times))
    error = random.normal(size=len(times)) * np.where(is_new, 12, 3)
    columns = {"id": np.arange(len(times)), "ts": times, "prediction": actual + error, "actual": actual}
    columns["labelled"] = times + MINUTE
    columns["version"] = np.where(is_new, "v42", "v41")
    columns["city"] = random.choice(["Berlin", LONG_NAME], len(times))
    return columns


def slowly_labelled(folder, end, days=40, size=1000):
    """A healthy monitor whose only labels are chargebacks, which take days."""
    random = np.random.default_rng(0)
    times = np.linspace(end - days * DAY, end, days * size).astype(np.int64)
    scores = random.beta(0.1, 1, len(times))
    reported = times + (random.uniform(0, 8, len(times)) * DAY).astype(np.int64)
    charged_back = (random.random(len(times)) < scores) & (reported < end)
    rows = pa.table({"id": np.arange(len(times)), "ts": times, "score": scores})
    chargebacks = pa.table({"id": rows["id"], "ts": reported}).filter(charged_back).sort_by("ts")
    pq.write_table(rows, folder / "scores.parquet")
    pq.write_table(chargebacks, folder / "chargebacks.parquet")
    return {
        "task": "binary",
        "predictions": {"files": "scores.parquet"},
        "outcomes": {"files": "chargebacks.parquet", "fields": {"label": {"constant": 1}}},
        "horizon": "9d",
        "default_label": 0,
        "windows": ["7d"],
        "reference_days": 14,
    }


@pytest.fixture(scope="session")
def night(tmp_path_factory):
    """An agent and its rows. `eta` is seven hours into a bad deploy, and `stopped` has gone quiet."""
    folder = tmp_path_factory.mktemp("on call")
    now = wall_clock() - 2 * MINUTE
    rows = {"calm": deliveries(now), "eta": deliveries(now, now - 7 * HOUR), "stopped": deliveries(now - 3 * DAY)}
    monitors = {"slow": slowly_labelled(folder, now)}
    for name, columns in rows.items():
        pq.write_table(pa.table(columns), folder / f"{name}.parquet")
        monitors[name] = {
            "task": "regression",
            "predictions": {"files": f"{name}.parquet"},
            "outcomes": {"files": f"{name}.parquet", "fields": {"ts": "labelled"}},
            "horizon": "10m",
            "windows": ["1d", "7d"],
            "reference_days": 7,
            "segments": ["city"],
            "alerts": [{"name": "TooSlow", "metric": "mae", "window": "7d", "above": 60}],
        }
    with Agent(folder, {"monitors": monitors}) as agent:
        wait_until(lambda: all(agent.status(name)["verdict"] for name in monitors), 60, "the verdicts")
        wait_until(lambda: agent.summary("eta")["events"] == agent.status("eta")["events"], 60, "a checkpoint")
        yield agent, rows
