"""One value as different producers write it."""

import json
import uuid
from decimal import Decimal

import pyarrow as pa
import pytest

from scorewatch.events import values as raw
from scorewatch.events.decoder import Decoder
from tests.events.decoding import AT, NOW, TS, chunk, decode, lines, monitor, only, table

PLAIN = {"id": "a", "ts": TS, "score": 0.25}
UUID = "6af613b6-569c-5c22-9c37-2ed93f31d3af"


def parquet(**columns):
    return chunk(pa.RecordBatch.from_pydict({key: [value] for key, value in PLAIN.items()} | columns), "parquet")


def key_of(value, **settings):
    return only(monitor(**settings), lines(PLAIN | {"id": value}))["key"]


@pytest.mark.parametrize(
    "spellings",
    [
        (10_000_000, "1.0E7", "1e+07", "+10000000", " 10000000\u00a0", "1.000000000000000000e+07"),
        (0, "0E-10", "0.0", "0\0\0"),
        (UUID, UUID.upper(), f"{{{UUID.upper()}}}", f" {UUID}\t"),
        (UUID.replace("-", ""), UUID.replace("-", "").upper()),
    ],
)
def test_spellings_of_an_id_are_one(spellings):
    assert len(set(map(key_of, spellings))) == 1


def test_ids_that_only_look_alike_stay_apart():
    ids = ["12e3", 12_000, "012000", "aB", "Ab", "1.23457E+15", 1_234_570_000_000_000, "1.5E0", "+012000"]
    assert len(set(map(key_of, ids))) == len(ids)


def test_parts_of_a_composite_id_are_spelled_alike_too():
    config = monitor(predictions={"fields": {"id": {"join": ["id", "n"]}}})
    event = only(config, lines(PLAIN | {"id": "a ", "n": "1.0E7"}))
    assert (event["key"], event["former_key"]) == (key_of("a:10000000"), raw.hashes(pa.array(["a :1.0E7"]))[0])


def test_uuid_in_sixteen_bytes_is_that_uuid():
    assert only(monitor(), parquet(id=pa.array([uuid.UUID(UUID).bytes], pa.binary(16))))["key"] == key_of(UUID)


@pytest.mark.parametrize("text", ["None", "nan", "\\N", "null"])
def test_printed_null_is_no_id(text):
    assert only(monitor(), lines(PLAIN | {"id": text})) == "bad_id"


@pytest.mark.parametrize(
    ("label", "positive", "value"),
    [
        ("+1", None, 1),
        ("0E-10", None, 0),
        ("1,0", None, 1),
        ("+1", 1, 1),
        ("-1", 1, 0),
        ("yes", 1, 1),
        ("N", "F", 0),
        ("none", "fraud", 0),
    ],
)
def test_label_is_read(label, positive, value):
    assert only(monitor(positive_label=positive), lines({"id": 1, "label": label}), "outcomes")["value"] == value


def test_decimal_zero_is_a_negative_label():
    labels = parquet(label=pa.array([Decimal(0)], pa.decimal128(20, 10)))
    assert only(monitor(), labels, "outcomes")["value"] == 0


@pytest.mark.parametrize("gap", ["None", "nil", "undefined", "?", "<NA>"])
def test_gap_is_no_negative_label(gap):
    assert only(monitor(positive_label="fraud"), lines({"id": 1, "label": gap}), "outcomes") == "bad_label"


@pytest.mark.parametrize(
    ("written", "score"),
    [(1.00001, 1), (-1e-9, 0), ("np.float32(0.5)", 0.5), ("[0.5]", 0.5), (1.01, None), ("[0.5, 0.5]", None)],
)
def test_score_is_read(written, score):
    result = only(monitor(), lines(PLAIN | {"score": written}))
    assert result == "bad_score" if score is None else result["score"] == score


def test_confidence_becomes_the_probability_of_the_positive_class():
    config = monitor(predictions={"fields": {"score": {"path": "score", "confidence": True}}})
    rows = [PLAIN | {"score": 0.7, "prediction": decision} for decision in (1, 0, None)]
    (positive,), (negative,), (undecided,) = decode(config, lines(*rows))
    assert (positive["score"], negative["score"], undecided) == (0.7, 0.3, "missing_prediction")


def probabilities(records):
    event = only(monitor("multiclass", classes=["a", "b"]), records)
    return event if isinstance(event, str) else dict(zip(event["classes"], event["probabilities"], strict=True))


@pytest.mark.parametrize(
    "text",
    [
        *("[0.75 0.25]", "[7.5e-01\n 2.5e-01]", "[[0.75 0.25]]", "array([0.75, 0.25], dtype=float32)", "{0.75,0.25}"),
        *("tensor([0.7500, 0.2500], device='cuda:0')", "[np.float64(0.75), np.float64(0.25)]", "(0.75, 0.25)"),
        *("c(0.75, 0.25)", "WrappedArray(0.75, 0.25)", "{b=0.25, a=0.75}", "{a -> 0.75, b -> 0.25}"),
        *("Map(a -> 0.75, b -> 0.25)", '"a"=>"0.75", "b"=>"0.25"', "{'a': np.float32(0.75), 'b': 0.25}"),
    ],
)
def test_printed_probabilities_are_read(text):
    assert probabilities(lines(PLAIN | {"probabilities": text})) == {1: 0.75, 2: 0.25}


@pytest.mark.parametrize(
    "column",
    [
        pa.array([[("a", 0.75), ("b", 0.25)]], pa.map_(pa.string(), pa.float32())),
        pa.array([[{"key": "b", "value": 0.25}, {"key": "a", "value": 0.75}]]),
        pa.array([[0.75, 0.25]], pa.list_(pa.float32(), 2)),
        pa.array([[0.75, 0.25]], pa.large_list(pa.float64())),
        pa.array([{"type": 1, "size": None, "indices": None, "values": [0.75, 0.25]}]),
        pa.array([{"type": 0, "size": 2, "indices": [1, 0], "values": [0.25, 0.75]}]),
    ],
    ids=lambda column: str(column.type)[:20],
)
def test_probabilities_in_parquet_are_read(column):
    assert probabilities(parquet(probabilities=column)) == {1: 0.75, 2: 0.25}


def test_scores_of_each_class_against_the_rest_are_scaled():
    assert probabilities(lines(PLAIN | {"probabilities": [0.9, 0.3]})) == {1: 0.75, 2: pytest.approx(0.25)}


@pytest.mark.parametrize(
    ("text", "items"),
    [
        ("['a b' \"c'd\"]", ["a b", "c'd"]),
        ("[ 7 12]", [7, 12]),
        ('{"a, b",sku:1}', ["a, b", "sku:1"]),
        ("[New York, Rome]", ["New York", "Rome"]),
        ("array(['a', 'b'], dtype='<U1')", ["a", "b"]),
        ("[np.str_('a'), np.str_('b')]", ["a", "b"]),
    ],
)
def test_printed_items_are_read(text, items):
    printed, plain = decode(monitor("ranking"), lines(PLAIN | {"items": text}, PLAIN | {"items": items}))
    assert printed == plain != ["bad_items"]


@pytest.mark.parametrize("text", ["[1 2 3 ... 998 999]", "[1, 2, ..., 999]", "[[1 2] [3 4]]"])
def test_list_that_was_printed_only_in_part_is_rejected(text):
    assert only(monitor("ranking"), lines(PLAIN | {"items": text})) == "bad_items"


@pytest.mark.parametrize(
    ("spelling", "stream"),
    [
        ("2026-03-02 11:00:00 +0100 CET", {}),
        ("2026-03-02 10:00:00.000 +0000 UTC m=+0.001", {}),
        ("2026-03-02 07:00:00 -0300 -03", {}),
        ("2026-03-02 11:00:00.000 Europe/Berlin", {}),
        ("2026-03-02T11:00:00[Europe/Berlin]", {}),
        ("2026-03-02T10:00:00Z[UTC]", {"time_zone": "Asia/Tokyo"}),
        ("2026-03-02 11:00:00 GMT+1", {}),
        ("2026-03-02 02:00:00 PST", {}),
        ("2026-03-02 18:00:00 CST", {"time_zone": "Asia/Shanghai"}),
        ("Mon Mar 02 11:00:00 CET 2026", {"time_format": "%a %b %d %H:%M:%S %Z %Y"}),
    ],
)
@pytest.mark.parametrize("neighbour", [[], [{"ts": "?"}]], ids=["alone", "beside a bad one"])
def test_time_with_a_zone_name_is_read(spelling, stream, neighbour):
    (event,), *_ = decode(monitor(predictions=stream), lines(PLAIN | {"ts": spelling}, *neighbour))
    assert event["ts"] == AT


@pytest.mark.parametrize(
    "spelling", ["2026-03-02 04:00:00 CST", "2026-03-02 10:00:00 Nowhere/Land", "2026-03-02 10:00 PM"]
)
def test_zone_name_that_could_mean_several_is_rejected(spelling):
    assert only(monitor(), lines(PLAIN | {"ts": spelling})) == "bad_ts"


@pytest.mark.parametrize(
    ("spellings", "name"),
    [
        (["eu 1", " eu\u00a01 \0"], "eu 1"),
        ([3, 3.0, "3.0"], "3"),
        ([True, "TRUE"], "true"),
        (["\\N", " ", None], "(missing)"),
    ],
)
def test_segment_value_has_one_name(spellings, name):
    results = decode(monitor(segments="s"), lines(*(PLAIN | {"s": spelling} for spelling in spellings)))
    assert {event["segment s"] for (event,) in results} == {name}


SECRET = {"contact": "ann.lee@example.org", "ts": TS, "score": 0.5, "id": 1}


@pytest.mark.parametrize(
    "records",
    [
        lines(json.dumps(SECRET).encode()[:-1]),
        lines(b"ann.lee@example.org"),
        lines(SECRET | {"score": SECRET}),
        lines(SECRET | {"ts": "ann.lee@example.org"}),
        table(b"contact,id,ts,score", b"ann.lee@example.org,1,2026-03-02"),
        table(b"contact,id,ts,score", b'"ann.lee@example.org,1,2026-03-02,0.5'),
    ],
)
def test_reject_holds_no_address_and_no_whole_record(records):
    config = monitor()
    (fault,) = Decoder(config, "predictions", config.predictions[0], [], None).decode(records, NOW).faults
    assert fault.detail and not any(part in fault.detail for part in ("ann.lee", "example.org", "2026-03-02"))
