"""For every task, a segment's metrics are those of its rows alone."""

import random

import pytest

from benchmarks.populations import changed
from tests.driving import replay_events, summary_of, values
from tests.stats.cases import CASES, config_keys, events
from tests.stats.oracles import expected

every_task = pytest.mark.parametrize("name", ["logits", "top two classes", "numbers", "linear gain"])
BANDS = {5: "< 100", 100: "100 to 1000", 999.5: "100 to 1000", 1000: ">= 1000", None: "(missing)"}


def _check(folder, name, fields, value_of, **keys):
    settings, rng = changed(CASES[name].settings, review_capacity=None), random.Random(0)
    rows = [row | fields(rng) for row in CASES[name].rows(0, 120, True)]
    document = summary_of(replay_events(folder, *events(rows), **config_keys(settings), **keys))
    shown = {result["segment_value"] for result in document["results"]} - {None}
    assert shown == {value_of(row, shown) for row in rows}
    for value in shown:
        assert values(document, None, value) == expected(settings, [r for r in rows if value_of(r, shown) == value])
    return shown


@every_task
def test_two_fields_cross_and_a_missing_value_is_its_own_segment(name, tmp_path):
    def fields(rng):
        return rng.choice([{"region": "eu"}, {"region": None}, {}]) | {"plan": rng.choice(["free", "paid"])}

    def value_of(row, _):
        return f"{row.get('region') or '(missing)'} + {row['plan']}"

    assert len(_check(tmp_path, name, fields, value_of, segments=[["region", "plan"]])) == 4


@every_task
def test_bands_of_a_number_are_closed_on_the_left(name, tmp_path):
    def fields(rng):
        return {"size": rng.choice(list(BANDS))}

    segments = [{"field": "size", "bands": [100, 1000]}]
    assert len(_check(tmp_path, name, fields, lambda row, _: BANDS[row["size"]], segments=segments)) == 4


@every_task
def test_values_past_the_cap_pool_and_no_row_is_lost(name, tmp_path):
    def fields(rng):
        return {"shop": f"shop {rng.randrange(9)}"}

    def value_of(row, shown):
        return row["shop"] if row["shop"] in shown else "(other)"

    assert len(_check(tmp_path, name, fields, value_of, segments=["shop"], max_segment_values=2)) == 3
