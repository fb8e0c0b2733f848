"""Looks for a review that contradicts a firing alert or its own numbers, or whose segments' parts do not add up.

Run: python -m benchmarks.verdicts [--sets FOLDER]

Without a folder, every scenario of benchmarks.alerts is told once. A folder has `sets.json`, which gives each set's
`task`, `horizon`, `segments`, `features` and `breaks`, and a Parquet file for each set. That has `id`, `ts`, `label`,
`label_ts`, the features, the segments, and a column of outputs for each stream: `healthy`, `frozen` and each break.
A multiclass stream has three, ending in `_p0` to `_p2`.
"""

import argparse
import json
import math
import sys
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.alerts import SCENARIOS
from scorewatch.cli import tune
from scorewatch.review.review import Reviewer, review
from scorewatch.runtime.replay import replay
from scorewatch.time import DAY
from tests.driving import monitor_config
from tests.review.consistency import contradictions
from tests.stories import Story

_DAYS_AFTER_ONSET = 28


def story_reviews(name):
    """One a week, from the week before the break."""
    scenario = SCENARIOS[name]
    story = Story(0, every=7 * DAY, **scenario.settings)
    for day in range(scenario.healthy_days + _DAYS_AFTER_ONSET):
        scenario.tell(story, day, day - scenario.healthy_days if scenario.breaks else -math.inf)
        if day % 7 == 6 and day >= scenario.healthy_days - 7:
            yield review(name, story.engine, {}), story.config


def set_reviews(table, spec, stream):
    """Those of `replay --reviews`, with their sections."""
    settings = {key: spec[key] for key in ("task", "horizon", "segments", "features")}
    predictions = {name: table[name] for name in ("id", "ts", *spec["segments"], *spec["features"])}
    fields = {}
    if spec["task"] == "multiclass":
        predictions |= {f"p{k}": table[f"{stream}_p{k}"] for k in range(3)}
        fields["probabilities"] = {str(k): f"p{k}" for k in range(3)}
    else:
        predictions["score" if spec["task"] == "binary" else "prediction"] = table[stream]
    label = "actual" if spec["task"] == "regression" else "label"
    outcomes = {"id": table["id"], "ts": table["label_ts"], label: table["label"]}
    verdict = Reviewer.verdict
    reviews = []
    with (
        TemporaryDirectory() as name,
        patch.object(Reviewer, "verdict", lambda reviewer: reviewer.with_sections(verdict(reviewer))),
    ):
        folder = Path(name)
        pq.write_table(pa.table(predictions).sort_by("ts"), folder / "predictions.parquet")
        pq.write_table(pa.table(outcomes).sort_by("ts"), folder / "outcomes.parquet")
        settings["predictions"] = {"files": "predictions.parquet", "fields": fields}
        settings["outcomes"] = {"files": "outcomes.parquet"}
        config = monitor_config(folder, **settings)
        replay("model", config, folder, reviews=reviews)
    return [(each, config) for each in reviews]


def cases(folder, streams):
    if folder is None:
        for name in SCENARIOS:
            yield name, story_reviews(name)
        return
    for name, spec in json.loads((folder / "sets.json").read_text()).items():
        table = pq.read_table(folder / f"{name}.parquet")
        for stream in streams or ("healthy", "frozen", *spec["breaks"]):
            yield f"{name} {stream}", set_reviews(table, spec, stream)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--sets", type=Path, metavar="FOLDER")
    parser.add_argument("--stream", action="append", help="only this stream of each set")
    arguments = parser.parse_args()
    tune()
    checked = 0
    faults = 0
    for name, reviews in cases(arguments.sets, arguments.stream):
        verdicts = Counter()
        for found, config in reviews:
            verdicts[found.verdict] += 1
            for contradiction in contradictions(found, config):
                print(f"  {name}: {contradiction}. The verdict was {found.verdict}: {found.reason}")
                faults += 1
        checked += verdicts.total()
        print(f"{name}: {', '.join(f'{count} {verdict}' for verdict, count in verdicts.most_common())}", flush=True)
    print(f"{faults} contradictions in {checked:,} reviews.")
    sys.exit(faults > 0)


if __name__ == "__main__":
    main()
