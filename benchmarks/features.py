"""Watching features: its cost (`speed`), how soon a break is named (`breaks`), and how often a slice is (`slices`)."""

import inspect
import re
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import orjson

from benchmarks.inputs import least_cost, replay_command
from benchmarks.jobs import write_job
from scorewatch.alerts.explanation import slice_of
from scorewatch.columns import Table
from scorewatch.tasks.binary.reading import sigmoid
from scorewatch.time import DAY, HOUR, MINUTE
from scorewatch.windows.history import Period
from tests.features.inputs import Unlabelled
from tests.stories import Story

FEATURES = 50
WATCH_ALL = ["feature_*"]
_WORDS = np.array(["card", "wallet", "transfer", "voucher"])
_DISTINCT_ROWS = 10_000
_YEAR_ROWS = 10_000
_LOOP = [sys.executable, Path(__file__).parent / "peers" / "loop.py"]


def _add_features(predictions):
    """Rewrites the file with features in each record. Four in five are numbers, and the others words."""
    random = np.random.default_rng(1)
    columns = {}
    for n in range(FEATURES):
        values = random.lognormal(2, 1, _DISTINCT_ROWS).round(3) if n % 5 else random.choice(_WORDS, _DISTINCT_ROWS)
        columns[f"feature_{n}"] = values.tolist()
    rows = (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))
    tails = [b"," + orjson.dumps(row)[1:] + b"\n" for row in rows]
    narrow = predictions.rename(predictions.with_stem("narrow"))
    with narrow.open("rb") as lines, predictions.open("wb") as file:
        file.writelines(line[:-2] + tails[n % len(tails)] for n, line in enumerate(lines))


def loop_with_histograms(folder):
    """The bare loop, which also keeps a histogram of each feature for each day and version, and no sums or codes.

    Its source runs in a process of its own, so that it does not pay for this file's imports.
    """
    from collections import defaultdict
    from math import log2
    from pathlib import Path

    from benchmarks.peers.loop import join_binary_json, read_json_lines

    def counted(predictions):
        panes = {}
        for row in predictions:
            pane = row["ts"][:10], row["version"]
            if pane not in panes:
                names = [name for name in row if name.startswith("feature_")]
                panes[pane] = (
                    [(name, defaultdict(int)) for name in names if not isinstance(row[name], str)],
                    [(name, defaultdict(int)) for name in names if isinstance(row[name], str)],
                )
            numbers, texts = panes[pane]
            for name, histogram in numbers:
                histogram[int(log2(row[name]) * 16)] += 1
            for name, histogram in texts:
                histogram[row[name]] += 1
            yield row

    predictions = counted(read_json_lines(Path(folder, "predictions")))
    print(join_binary_json(predictions, read_json_lines(Path(folder, "outcomes"))))


def _wide_events(folder, size):
    paths = write_job("binary", folder, size)
    _add_features(paths[0])
    source = f"{inspect.getsource(loop_with_histograms)}\nloop_with_histograms({str(folder)!r})"
    commands = [
        [*_LOOP, "binary", folder],
        replay_command(folder, "unwatched", *paths),
        [sys.executable, "-c", source],
        replay_command(folder, "watched", *paths, features=WATCH_ALL),
    ]
    loop, unwatched, counting_loop, watched = (seconds for seconds, _ in least_cost(commands))
    job = f"{size:,} predictions with {FEATURES} features"
    print(f"{job}, unwatched: {unwatched:.2f} CPU s, {loop / unwatched:.2f}x the bare loop ({loop:.2f})")
    print(f"{job}, watched: {watched:.2f} CPU s, {counting_loop / watched:.2f}x the loop with histograms", end=" ")
    print(f"({counting_loop:.2f})")


def _quiet_year(folder):
    paths = write_job("binary", folder, _YEAR_ROWS, days=365)
    _add_features(paths[0])
    commands = [
        replay_command(folder, "unwatched", *paths),
        replay_command(folder, "watched", *paths, features=WATCH_ALL),
    ]
    unwatched, watched = (seconds for seconds, _ in least_cost(commands))
    job = f"{_YEAR_ROWS:,} predictions over a year with {FEATURES} features"
    print(f"{job}: {watched:.2f} CPU s watched, and {unwatched:.2f} unwatched")


def speed(folder, size=1_000_000):
    _wide_events(folder / "wide", size)
    _quiet_year(folder / "year")


def _delay_to_name(feature, factor, seed):
    """From a break at a random minute of the 15th day to the alert that names it. None if two days bring none."""
    story = Unlabelled(days=14, seed=seed)
    story.serve(int(story.random.integers(1, DAY // MINUTE)) * MINUTE)
    began = story.now
    story.serve(2 * DAY, lambda features: {feature: features[feature] * factor})
    return min((each.started - began for each in story.incidents() if each.feature == feature), default=None)


def breaks(runs=20):
    """`amount` is log-normal, and `age` uniform from 18 to 79."""
    print(f"\n| Break, 20,000 rows a day | Named within an hour, of {runs} | Later | Not in two days |")
    print("|---" * 4 + "|")
    for feature in "amount", "age":
        for factor in np.nan, 100, 10, 2.2, 1.6:
            delays = [_delay_to_name(feature, factor, seed) for seed in range(runs)]
            missed = delays.count(None)
            soon = sum(delay is not None and 0 <= delay <= HOUR for delay in delays)
            change = "goes null" if np.isnan(factor) else f"times {factor}"
            print(f"| `{feature}` {change} | {soon} | {runs - soon - missed} | {missed} |", flush=True)


class Fall(NamedTuple):
    """What changes in a simulated model, and the slice that should then be named."""

    cause: str | None
    features: frozenset[str] = frozenset()


FALLS = {
    "one category": Fall("relation", frozenset({"feature_5"})),
    "one range": Fall("relation", frozenset({"feature_7"})),
    "a category and a range": Fall("relation", frozenset({"feature_5", "feature_7"})),
    "more hard rows": Fall("mix", frozenset({"feature_10"})),
    "no fall": Fall(None),
    "a fall all over": Fall(None),
    "a fall all over, and a feature drifts": Fall(None),
}
_HEALTHY_DAYS = 14
_FALLEN_DAYS = 7


def _draw_features(random, size, change):
    """The numbers share a factor, so that each is a weak stand-in for the others."""
    factor = random.normal(size=size)
    features = {}
    for n in range(FEATURES):
        numbers = np.exp(0.5 * factor + random.normal(size=size))
        features[f"feature_{n}"] = numbers if n % 5 else random.choice(_WORDS, size)
    hard = random.random(size) < (0.35 if change == "more hard rows" else 0.1)
    features["feature_10"] = np.where(hard, "abroad", "home")
    if change == "a fall all over, and a feature drifts":
        features["feature_8"] *= 1.5
    return features


def _harm(features, change):
    """For each row, from 0 for one that is as it was to 1 for one in a planted slice."""
    voucher = features["feature_5"] == "voucher"  # a quarter of the rows
    amount = features["feature_7"]
    planted = {"one category": voucher, "one range": amount > 3, "a category and a range": voucher & (amount > 1)}
    if change in planted:
        return planted[change].astype(float)
    return np.full(len(amount), 0.3 if change.startswith("a fall all over") else 0.0)


def _draw_rows(random, task, features, harm):
    """Rows from abroad were always harder. In a planted slice, errors double or the odds are seven times too low."""
    hard = features["feature_10"] == "abroad"
    if task == "regression":
        prediction = 20 + 3 * np.log(features["feature_1"])
        error = random.normal(size=len(harm)) * np.where(hard, 2.5, 1.0) * (1 + harm)
        return Table(prediction=prediction, value=prediction + error)
    log_odds = np.log(features["feature_1"]) + np.where(hard, -1.0, -3.0)
    label = random.random(len(harm)) < sigmoid(log_odds + 2 * harm)
    return Table(score=sigmoid(log_odds), value=label.astype(float))


def slice_after(change, task, seed, rows_a_day=1000):
    """The slice that an alert would name after two healthy weeks and one with this change, or None."""
    story = Story(seed, every=7 * DAY, task=task, features=WATCH_ALL, default_rules=False, windows=["7d"])
    for days, present in (_HEALTHY_DAYS, "no fall"), (_FALLEN_DAYS, change):
        features = _draw_features(story.random, days * rows_a_day, present)
        story.tell(_draw_rows(story.random, task, features, _harm(features, present)), days * DAY, features=features)
    return slice_of(story.engine.scene, Period(story.now - _FALLEN_DAYS * DAY, story.now), None)


def fall_named(found):
    """The `Fall` that a slice amounts to."""
    if found is None:
        return Fall(None)
    return Fall(found.cause, frozenset(re.findall(r"`(\w+)`", found.text)))


def slices(runs=40):
    """A run is right if it names the planted features and no others, with the right cause; or rightly names none."""
    for rows_a_day in 1000, 200:
        _slices(runs, rows_a_day)


def _slices(runs, rows_a_day):
    print(f"\n| Change, {rows_a_day:,} rows a day | Task | Right, of {runs} | Another slice | No slice |")
    print("|---" * 5 + "|")
    for number, (change, planted) in enumerate(FALLS.items()):
        for task in "binary", "regression":
            seeds = range(10_000 + number * runs, 10_000 + (number + 1) * runs)
            named = [fall_named(slice_after(change, task, seed, rows_a_day)) for seed in seeds]
            right = named.count(planted)
            missed = named.count(Fall(None)) if planted.cause else 0
            print(f"| {change} | {task} | {right} | {runs - right - missed} | {missed} |", flush=True)
