import csv
import io
import json

import fastavro
import pyarrow as pa
import pytest

from scorewatch.events import values as raw
from scorewatch.events.decoder import Decoder
from scorewatch.events.formats import json as json_format
from tests.events.decoding import NOW, TS, chunk, lines, messages, monitor, table

PLAIN = {"id": "a", "ts": TS, "version": "v1", "score": 0.25}
NESTED = [
    PLAIN | {"amount": 12.5, "device": {"os": "ios", "screen": {"width": 390}}, "tags": ["x"]},
    PLAIN | {"amount": None, "device": {"os": "web", "screen": None}, "tags": []},
    PLAIN | {"amount": 3.25, "device": None, "tags": None},
]
LEAVES = {
    "amount": ["12.5", None, "3.25"],
    "device.os": ["ios", "web", None],
    "device.screen.width": ["390", None, None],
}


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr(json_format, "_PIECE", 2)


def decoder_for(features, registry=None, **settings):
    config = monitor(features=features, **settings)
    return Decoder(config, "predictions", config.predictions[0], [], registry)


def features_of(decoder, records):
    found = decoder.mapping.fields(records).features
    return {path: [text or None for text in raw.texts(values).to_pylist()] for path, values in found.items()}


def as_csv(records):
    text = io.StringIO()
    cells = [[json.dumps(v) if isinstance(v, dict | list) else v for v in record.values()] for record in records]
    csv.writer(text, lineterminator="\n").writerows([records[0], *cells])
    return table(*text.getvalue().encode().splitlines())


FORMATS = {
    "json": lambda records: lines(*records),
    "csv": as_csv,
    "parquet": lambda records: chunk(pa.RecordBatch.from_pylist(records), "parquet"),
}


@pytest.mark.parametrize("fields", [{}, {"score": {"expr": "to_number(score)"}}], ids=["paths", "expression"])
@pytest.mark.parametrize("patterns", [["*"], ["amount", "device.*"], list(LEAVES)], ids=["all", "some", "named"])
@pytest.mark.parametrize("kind", FORMATS)
def test_every_format_gives_the_same_scalar_leaves(kind, patterns, fields):
    decoder = decoder_for(patterns, predictions={"fields": fields})
    for _ in range(2):  # the second time, the keys are known
        assert features_of(decoder, FORMATS[kind](NESTED)) == LEAVES


def test_avro_message_gives_its_leaves():
    device = {"type": "record", "name": "d", "fields": [{"name": "os", "type": "string"}]}
    fields = [{"name": "id", "type": "string"}, {"name": "device", "type": device}]
    schema = {"type": "record", "name": "r", "fields": fields}
    payload = io.BytesIO()
    fastavro.schemaless_writer(payload, schema, {"id": "a", "device": {"os": "ios"}})

    class Registry:
        def schemas(self, *_, **__):
            return [("r", json.dumps(schema))]

    config = monitor(features=["*", "amount"])
    source = config.predictions[0].model_copy(update={"format": "avro"})
    records = chunk([b"\0\0\0\0\1" + payload.getvalue()], "avro")
    found = features_of(Decoder(config, "predictions", source, [], Registry()), records)
    assert found == {"amount": [None], "device.os": ["ios"]}


def test_parquet_map_gives_a_feature_for_each_key():
    inputs = pa.array([[("a", 1.5)], [("b", 2.5)]], pa.map_(pa.string(), pa.float64()))
    records = chunk(pa.RecordBatch.from_pylist([PLAIN] * 2).append_column("inputs", inputs), "parquet")
    assert features_of(decoder_for("*"), records) == {"inputs.a": ["1.5", None], "inputs.b": [None, "2.5"]}


@pytest.mark.parametrize(
    ("usual", "later", "path"),
    [
        ({"a": 1}, {"b": 7}, "b"),
        ({"b": None}, {"b": 7}, "b"),
        ({"a": {"x": 1}}, {"a": {"x": 1, "y": 7}}, "a.y"),
        ({"a": None}, {"a": {"y": 7}}, "a.y"),
        ({"a": {}}, {"a": {"y.z": 7}}, 'a["y.z"]'),
        ({"a": '{"x": 1}'}, {"a": '{"y": 7}'}, "a.y"),
        ({}, {"region": 7}, "region"),
    ],
)
def test_path_that_comes_later_is_picked_up_with_its_first_value(usual, later, path):
    decoder = decoder_for("*", segments=["region"])
    assert path not in features_of(decoder, lines(*[PLAIN | usual] * 6))
    found = features_of(decoder, lines(*[PLAIN | usual] * 3, PLAIN | later, PLAIN | usual))
    assert found[path] == [None, None, None, "7", None]
    assert features_of(decoder, lines(PLAIN))[path] == [None]


def test_known_keys_are_read_without_whole_documents(monkeypatch):
    decoder = decoder_for("*")
    records = [*NESTED, NESTED[0] | {"amount": float("nan")}]
    first = features_of(decoder, lines(*records))
    monkeypatch.delattr(json_format.Json, "_one_by_one")
    assert features_of(decoder, lines(*records)) == first


def test_wildcard_leaves_out_what_the_monitor_reads():
    fields = {"id": {"join": ["txn.id", "txn.part"]}, "score": {"expr": "from_json(body).p"}, "ts": "line[0]"}
    outcomes = {"topic": "p", "fields": {"label": "churned", "ts": "known"}}
    decoder = decoder_for("*", predictions={"fields": fields}, outcomes=outcomes, segments=["region"])
    record = {"txn": {"id": 1, "part": 2, "size": 3}, "body": '{"p": 0.5, "age": 4}', "line": f"{TS},x", "weight": 1}
    record |= {"churned": 1, "known": TS, "version": 2, "prediction": 1, "region": "eu"}
    assert features_of(decoder, lines(record)) == {"txn.size": ["3"], "body.age": ["4"], "region": ["eu"]}


@pytest.mark.parametrize("kind", FORMATS)
def test_list_is_entered_only_where_the_pattern_says_so(kind):
    records = FORMATS[kind]([PLAIN | {"inputs": [4, 5], "embedding": [1, 2]}])
    assert features_of(decoder_for(["*", "inputs[*]"]), records) == {"inputs[0]": ["4"], "inputs[1]": ["5"]}


def test_features_follow_rows_and_filters():
    stream = {"rows": "batch", "where": {"model": "m"}, "fields": {"id": "$row.id", "score": "$row.p"}}
    rows = [{"id": 1, "p": 0.1, "age": 30}, {"id": 2, "p": 0.2, "age": 40}]
    records = messages({"model": "other", "foreign": 1}, {"model": "m", "batch": rows}, headers=[("app", b"web")])
    assert features_of(decoder_for(["*", "$headers.app"], predictions=stream), records) == {
        "$headers.app": ["web", "web"],
        "model": ["m", "m"],
        "$row.age": ["30", "40"],
    }


def test_another_model_on_the_topic_adds_no_feature():
    decoder = decoder_for("f_*", predictions={"where": {"model": "m"}})
    records = lines({"model": "other", "f_foreign": 1}, PLAIN | {"model": "m", "f_own": 2, "note": 3})
    assert features_of(decoder, records) == {"f_own": ["2"]}


@pytest.mark.parametrize("kind", FORMATS)
def test_only_the_first_thousand_paths_are_watched(kind):
    wide = PLAIN | {f"x{number}": number for number in range(1200)}
    decoder = decoder_for(["*", "x1100"])
    for _ in range(2):
        found = features_of(decoder, FORMATS[kind]([wide] * 3))
        assert found == {f"x{number}": [str(number)] * 3 for number in (1100, *range(999))}


@pytest.mark.parametrize("patterns", [["*"], ["amount", "age"]])
@pytest.mark.parametrize("bad", [b"1e999", b'"K\xf6ln"', b"NaN", b"-Infinity", b'{"a": []}', b"9" * 30])
def test_bad_value_rejects_no_row_and_spoils_no_other_feature(bad, patterns):
    good = json.dumps(PLAIN | {"amount": 1, "age": 30}).encode()
    records = lines(good, good.replace(b'"amount": 1', b'"amount": ' + bad))
    decoder = decoder_for(patterns)
    assert decoder.decode(records, NOW).faults == []
    assert features_of(decoder, records)["age"] == ["30", "30"]


def test_bad_cell_rejects_no_row():
    records = table(b"ID,ts,Score,City", b"a,%b,0.5,K\xf6ln" % TS.encode())
    decoder = decoder_for("*")
    assert (decoder.decode(records, NOW).faults, list(features_of(decoder, records))) == ([], ["City"])


@pytest.mark.parametrize("place", [lambda inputs: inputs, lambda inputs: {"in": inputs}], ids=["flat", "nested"])
def test_many_named_features_are_read_from_among_other_keys_in_any_order(place):
    inputs = {f"x{number}": number for number in range(100)} | {"": 1, 'odd"key': [2]}
    prefix = "in." if place({}) else ""
    expected = {f"{prefix}x{number}": [str(number)] * 2 + [None] for number in range(0, 100, 2)}
    records = lines(PLAIN | place(inputs), place(dict(reversed(inputs.items()))) | PLAIN, PLAIN | {"new": 1})
    decoder = decoder_for(list(expected))
    for _ in range(2):
        assert features_of(decoder, records) == expected


def test_a_key_that_stops_just_as_the_limit_is_reached_is_missing_from_then_on():
    wide = PLAIN | {f"x{number}": number for number in range(1000)}
    found = features_of(decoder_for("*"), lines(*[PLAIN | {"early": 1}] * 2, wide, wide))
    assert found["early"] == ["1", "1", None, None]
