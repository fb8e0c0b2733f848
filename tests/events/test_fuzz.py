"""Whatever a record holds, it raises nothing, gives finite values, and has the same result alone as among others."""

import math

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.events.decoding import TS, decode, encoded, lines, messages, monitor, table

fuzz = settings(max_examples=settings().max_examples // 3, derandomize=True, deadline=None, database=None)
fuzz = settings(fuzz, suppress_health_check=list(HealthCheck))

WORDS = [
    TS,
    "2026-03-02",
    "1772445600",
    "0.5",
    "1",
    "1.0",
    "a",
    "b",
    "",
    " ",
    "nan",
    "inf",
    "1e999",
    "[1]",
    "a,b",
    "5%",
]
scalars = st.sampled_from([*WORDS, None, True, False, 0, 1, 0.5, 1772445600, 2**53, 2**64, 1e300]) | st.floats()
anything = st.recursive(
    scalars | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("ab1"), inner, max_size=3),
    max_leaves=4,
)
GOOD = {"id": "x", "ts": TS, "score": 0.5, "label": 1, "actual": 2, "region": "eu", "weight": 1, "items": ["a"]}
GOOD |= {"probabilities": {"a": 0.4, "b": 0.6}, "prediction": 1, "relevance": {"a": 1}, "item": None, "grade": None}
GOOD |= {"version": None, "censored": None}
records = st.dictionaries(st.sampled_from(sorted(GOOD)), anything, max_size=3).map(lambda odd: encoded(GOOD | odd))
debris = st.lists(st.sampled_from([b"{", b"}", b'"id":', b"1", b"\r", b"\xff", b"\0", b" ", encoded(GOOD)]), max_size=4)
MAPPED = {
    "id": {"join": ["id", ["items[0]", "probabilities.a"]]},
    "score": [{"expr": "to_number(score)"}, "prediction"],
    "region": {"path": "region", "map": {"1": "one"}},
}
ROWS = {"rows": "items", "where": {"label": [1, "a"]}, "fields": {"id": "$row", "version": {"expr": "max(items)"}}}
CONFIGS = {
    "binary": monitor(segments=["region", {"field": "actual", "bands": [1]}], distinct_by="item"),
    "mapped": monitor(predictions={"fields": MAPPED}, segments=[["region", "label"]], positive_label="a"),
    "rows": monitor(predictions=ROWS, outcomes={"rows": "items", "fields": {"label": "$row"}}),
    "regression": monitor("regression"),
    "multiclass": monitor("multiclass", classes=["a", "b", "1"]),
    "ranking": monitor("ranking"),
}


def assert_independent(config, chunk_of, batch):
    for stream in ("predictions", "outcomes"):
        together = decode(config, chunk_of(*batch), stream)
        assert together == [decode(config, chunk_of(record), stream)[0] for record in batch]
        for event in (event for result in together for event in result if isinstance(event, dict)):
            cells = [each for cell in event.values() for each in (cell if isinstance(cell, list) else [cell])]
            assert all(math.isfinite(cell) for cell in cells if isinstance(cell, float))


@pytest.mark.parametrize("name", CONFIGS)
@fuzz
@given(st.lists(records, min_size=2, max_size=5))
def test_odd_values(name, batch):
    assert_independent(CONFIGS[name], lines, batch)


@pytest.mark.parametrize("chunk_of", [lines, messages])
@fuzz
@given(st.lists(debris.map(b"".join), min_size=2, max_size=5))
def test_broken_json(chunk_of, batch):
    assert_independent(CONFIGS["binary"], chunk_of, batch)


def test_object_over_two_lines_is_rejected_even_when_the_count_adds_up():
    good = encoded(GOOD)
    assert_independent(CONFIGS["binary"], lines, [good[:1], good[1:], good + good])


cells = st.sampled_from([word.encode() for word in WORDS] + [b'"a"', b' "1" ', b'"a,b"', b'5" x', b"\xff", b"a\rb"])


@fuzz
@given(st.lists(st.lists(cells, min_size=3, max_size=6).map(b",".join), min_size=2, max_size=5))
def test_broken_csv(batch):
    rows = [b"x,%s,0.5,1,eu" % TS.encode(), *batch]
    assert_independent(CONFIGS["binary"], lambda *rows: table(b"id,ts,score,label,region", *rows), rows)


@fuzz
@given(st.lists(st.sampled_from([b'"', b",", b"\n", b"\r", b" ", b"a", b"\0", b"\xef\xbb\xbf"])).map(b"".join))
def test_every_line_of_any_csv_is_accounted_for(data):
    assert len(decode(CONFIGS["binary"], table(b"id,ts,score", data))) == data.count(b"\n") + 1
