"""/metrics of a running agent with one monitor of each task, two versions and 20 segment values."""

import re
import subprocess
from collections import Counter

import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

from scorewatch.time import DAY, HOUR, instant_text, wall_clock
from tests.driving import Agent, scorewatch, write_lines
from tests.servers import wait_until

TASKS = ["binary", "multiclass", "regression", "ranking"]
AWKWARD = ['<script>alert("x")</script>', "back\\slash", "two\nlines", "Zürich", "", None]
REGIONS = [*AWKWARD, *(f"region-{number}" for number in range(14))]
CLASSES = list("abcde")
ROWS, DAYS = 12_000, 32


def write_events(folder):
    """Each event has the fields of every task. They end two hours ago, so that the settled view is nearly new."""
    random, end = np.random.default_rng(0), wall_clock() - 2 * HOUR
    predictions, outcomes = [], []
    for row, time in enumerate(np.linspace(end - DAYS * DAY, end, ROWS).astype(int).tolist()):
        score, shares, ids = random.random(), random.dirichlet([0.5] * 5), {"id": row, "ts": instant_text(time)}
        scope = {"version": f"v{random.integers(2)}", "region": REGIONS[random.integers(20)]}
        outputs = {"score": score, "minutes": 10 * score, "probabilities": dict(zip(CLASSES, shares, strict=True))}
        predictions.append(ids | scope | outputs | {"items": CLASSES})
        chosen = CLASSES[random.choice(5, p=shares)]
        labels = {"label": int(random.random() < score), "class": chosen, "actual": 10 * score + random.random()}
        outcomes.append(ids | labels | {"relevance": {chosen: 1}})
    write_lines(folder / "predictions.jsonl", predictions)
    write_lines(folder / "outcomes.jsonl", [*outcomes, "not JSON"])


@pytest.fixture(scope="module")
def agent(tmp_path_factory):
    folder = tmp_path_factory.mktemp("agent")
    write_events(folder)
    monitors = {
        task: {
            "task": task,
            "predictions": {"files": "predictions.jsonl"},
            "outcomes": {"files": "outcomes.jsonl"},
            "horizon": "1h",
            "segments": ["region"],
        }
        for task in TASKS
    }
    monitors["regression"]["predictions"]["fields"] = {"prediction": "minutes"}
    monitors["multiclass"]["outcomes"]["fields"] = {"label": "class"}
    with Agent(folder, {"monitors": monitors}) as running:
        wait_until(lambda: [value for _, value in running.gauges("scorewatch_caught_up")] == [1] * 4, 60, "the backlog")
        newest = {"segment": "region", "window": "1d", "view": "settled"}
        wait_until(lambda: len(running.gauges("scorewatch_samples", **newest)) >= 4 * 19, 60, "the segments")
        wait_until(lambda: running.status("binary")["events"]["rejected"], 60, "the counts of the last lines")
        yield running


@pytest.fixture(scope="module")
def text(agent):
    return agent.get("/metrics").text


@pytest.fixture(scope="module")
def samples(text):
    return [sample for family in text_string_to_metric_families(text) for sample in family.samples]


def test_binary_monitor_stays_under_2000_series_and_every_task_under_what_check_prints(agent, samples):
    printed = re.findall(r"(\w+): .* up to ([\d,]+) series", scorewatch("check", "-c", agent.config_file).stdout)
    expected = {task: int(number.replace(",", "")) for task, number in printed}
    found = Counter(sample.labels.get("monitor") for sample in samples)

    assert {sample.labels["version"] for sample in samples if sample.name == "scorewatch_pr_auc"} == {"", "v0", "v1"}
    assert expected["binary"] < 2000
    for task in TASKS:
        assert 0.6 * expected[task] < found[task] <= expected[task], task


def test_no_series_comes_twice_or_is_undefined(samples):
    seen = Counter((sample.name, frozenset(pair for pair in sample.labels.items() if pair[1])) for sample in samples)

    assert [series for series, times in seen.items() if times > 1] == []
    assert np.isfinite([sample.value for sample in samples]).all()


def test_segment_values_stay_text_and_add_up_to_the_whole(agent):
    window = {"monitor": "binary", "version": "", "window": "28d", "view": "settled"}
    rows = {labels["segment_value"]: value for labels, value in agent.gauges("scorewatch_samples", **window)}
    whole = rows.pop("")

    assert rows.keys() >= set(filter(None, AWKWARD))
    assert sum(rows.values()) == pytest.approx(whole, abs=ROWS / DAYS)  # segments move in whole days


def test_rejected_record_is_counted_with_its_stream(agent):
    assert [(labels["stream"], n) for labels, n in agent.gauges("scorewatch_rejected_total", monitor="binary")] == [
        ("outcomes", 1)
    ]


def test_promtool_finds_nothing(require, text):
    done = subprocess.run([require("promtool"), "check", "metrics"], input=text, capture_output=True, text=True)

    assert (done.returncode, done.stdout + done.stderr) == (0, "")
