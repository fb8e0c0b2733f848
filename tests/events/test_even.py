"""The quick ways through JSON must give what the plain ones do."""

import json
import random

import pytest

from scorewatch.events.even import Gathered
from scorewatch.events.formats import json as reader
from scorewatch.events.formats.records import column_of
from scorewatch.events.values import chain, listed, pack
from tests.events.decoding import lines, messages

# Values of one width in MessagePack, so that only reading their bytes tells them apart.
LOOKALIKES = [
    [None, 0, 127, -1, True, "", [], {}],
    [0.5, -0.0, 1e300, 2**40, 2**63 + 1, -(2**40), "8 letter", "éééé", [1] * 8],
    [200, -100, "a"],
    ["ab", "a", "", "x" * 31, "x" * 32, "é", None, 5, -1, 0.5, [], ["a"], {"a": 1}],
    [40_000, -200, "ab", "é"],
    [2**31, -70_000, "abcd"],
    ["x" * 36, "é" * 18, ["y" * 35], 10**30],
    [{"a": 0.25, "b": 0.75}, {"b": 0.5, "a": 0.5}, {"a": 0.1, "c": 0.9}, {"a": 2**40, "b": 0.0}, {"ab": 1.0, "": 0.0}],
]


def typed(values):
    return [(type(value), repr(value)) for value in listed(values)]


@pytest.mark.parametrize("alike", LOOKALIKES, ids=lambda alike: str(alike[0])[:8])
def test_a_gathered_column_equals_a_packed_one(alike):
    for usual in alike:
        for odd in [*alike, "a value of another width"]:
            for place in 0, 300, 700:
                values, gathered = [*[usual] * place, odd, *[usual] * (1100 - place)], Gathered()
                gathered.add(values[:600])
                gathered.add(values[600:])
                # 200 beside 0.5 may be read as 200.0, depending on the pieces. They are one value.
                assert listed(gathered.column()) == listed(chain([pack(values[:600]), pack(values[600:])])) == values
                assert odd is not usual or typed(gathered.column()) == typed(pack(values))


def test_widths_that_cancel_out_do_not_shift_the_rows():
    values, gathered = ["abc"] * 300 + ["ab", "abcd"] + ["abc"] * 300, Gathered()
    gathered.add(values)
    assert listed(gathered.column()) == values


def random_value(rng, depth):
    if depth and rng.random() < 0.7:
        inner = {key: random_value(rng, depth - 1) for key in rng.sample(["a", "b", "a.b", 'q"'], rng.randrange(5))}
        return rng.choice([inner, inner, inner, json.dumps(inner), [inner]])
    return rng.choice([None, 1, 0.5, "text", [1, 2]])


@pytest.mark.parametrize("as_chunk", [lines, messages])
def test_skipping_what_no_path_needs_changes_no_column(as_chunk, monkeypatch):
    monkeypatch.setattr(reader, "_PIECE", 3)
    for seed in range(150):
        rng = random.Random(seed)
        paths = rng.sample(["a", "a.a", "a.b", "a.b.a", "b.a.b", "b.b[0].a", "b[0].a", 'b.q"'], 3)
        shared = reader.Json(paths)
        for _ in range(3):
            keys = [rng.sample(["a", "b", "a.b"], rng.choice([0, 0, 1, 3])) for _ in range(8)]
            documents = [{key: random_value(rng, 3) for key in each} for each in keys]
            columns = shared.read(as_chunk(*documents)).columns
            assert {path: listed(columns[path]) for path in paths} == {
                path: column_of(documents.copy, path) for path in paths
            }, seed


def test_a_message_is_one_record_whatever_newlines_it_holds():
    found = reader.Json(["a"])
    assert listed(found.read(messages(b'{\n"a": 1\n}', b'{"a": 2}\n')).columns["a"]) == [1, 2]
    records = found.read(messages(b'{"a": 1}\n{"a": 2}', b'{"a": {}', b"}", b'{"a": 3}'))
    assert ([fault.record for fault in records.faults], listed(records.columns["a"])[-1]) == ([0, 1, 2], 3)
