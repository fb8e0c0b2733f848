import pytest

from scorewatch.events.decoder import WITHDRAWN
from scorewatch.ledger.columns import STAMPED
from scorewatch.time import HOUR
from tests.driving import replay_events, summary_of, values
from tests.events.decoding import AT, TS, decode, lines, messages, monitor, only

PLAIN = {"id": "a", "ts": TS, "score": 0.25}


@pytest.mark.parametrize(
    ("source", "record"),
    [
        ("a.b", {"a": {"b": 0.75}}),
        ("a.b", {"a.b": 0.75}),
        ("a[1].b[-1]", {"a": [0, {"b": [0.1, 0.75]}]}),
        (["x", "a.b", "y"], {"x": "", "a": {"b": 0.75}, "y": 0.1}),
        ({"constant": 0.75}, {}),
        ("a.b[0]", {"a": '{"b": [0.75]}'}),
        ("a[1]", {"a": "0.25, 0.75\n"}),
        ("a[1]", {"a": "[0.25, 0.75]"}),
        ("a", {"a": "75%"}),
        ({"path": "a", "map": {"High": 0.75, "*": 0}}, {"a": " HIGH"}),
        ({"expr": "a[?name == 'p'].value | [0]"}, {"a": [{"name": "q", "value": 0}, {"name": "p", "value": 0.75}]}),
        ({"expr": "from_json(from_base64(a)).p"}, {"a": "eyJwIjogMC43NX0="}),
        ({"expr": "$headers.score"}, {}),
        ("$headers.Score", {}),
        ("$key.p", {}),
    ],
)
def test_field_is_found(source, record):
    records = messages(PLAIN | record, key=b'{"p": 0.75}', headers=[("score", b"0.75")])
    assert only(monitor(predictions={"fields": {"score": source}}), records)["score"] == 0.75


def key_of(value):
    return only(monitor(), lines(PLAIN | {"id": value}))["key"]


def test_spellings_of_a_number_are_one_id():
    assert key_of(42) == key_of(42.0) == key_of("42") != key_of("042")
    assert key_of(2**70 + 1) == key_of(str(2**70 + 1)) != key_of(2**70)


def test_composite_id_needs_every_part():
    config = monitor(predictions={"fields": {"id": {"join": ["id", "n"]}}})
    (whole,), partial = decode(config, lines(PLAIN | {"n": 7.0}, PLAIN))
    assert (whole["key"], partial) == (key_of("a:7"), ["missing_id"])


@pytest.mark.parametrize("where", [{"model": ["a", "b"], "live": True}, "live && model != 'c'"])
def test_filter_leaves_records_out_without_rejecting_them(where):
    records = lines(PLAIN | {"model": "b", "live": True}, {"model": "c", "live": True}, {"model": "a", "live": False})
    (kept,), *others = decode(monitor(predictions={"where": where}), records)
    assert (kept["score"], others) == (0.25, [["ignored"]] * 2)


def test_bad_row_spoils_no_other_row_of_its_message():
    config = monitor(predictions={"rows": "zip(ids, scores)", "fields": {"id": "$row[0]", "score": "$row[1]"}})
    ((first, third, reason),) = decode(config, lines({"ts": TS, "ids": [1, 2, 3], "scores": [0.1, "x", 0.3]}))
    assert (first["key"], third["score"], reason) == (key_of(1), 0.3, "bad_score")


def test_tombstone_withdraws_only_when_asked():
    fields = {"fields": {"id": "$key"}}
    assert only(monitor(outcomes=fields), messages(None, key=b"a"), "outcomes") == "ignored"
    withdrawal = only(monitor(outcomes=fields | {"tombstones": "withdraw"}), messages(None, key=b"a"), "outcomes")
    assert withdrawal == {"key": key_of("a"), "ts": AT, "value": WITHDRAWN, "origin": STAMPED}


def test_withdrawn_outcome_leaves_the_default_label(tmp_path):
    predictions = [PLAIN, PLAIN | {"id": "b"}]
    outcomes = [{"id": key, "ts": TS, "label": 1} for key in "ab"] + [{"id": "a", "ts": "2026-03-03", "op": "d"}]
    replayed = replay_events(tmp_path, predictions, outcomes, default_label=0, outcomes={"withdraw": {"op": "d"}})
    assert values(summary_of(replayed))["prevalence"] == 0.5


@pytest.mark.parametrize(("label", "value"), [("FRAUD", 1), ("ok", 0), ("N/A", None), (" ", None), (0.83, None)])
def test_positive_label_does_not_make_gaps_negative(label, value):
    result = only(monitor(positive_label="fraud"), lines({"id": 1, "label": label}), "outcomes")
    assert result == "bad_label" if value is None else result["value"] == value


def test_nan_in_an_unused_field_rejects_nothing():
    assert only(monitor(), lines(PLAIN | {"feature": float("nan"), "id": "NaN"}))["key"] == key_of("NaN")


def test_json_schema_framing_is_passed_over():
    assert only(monitor(), messages(b'\0\0\0\0\7{"id": 1, "ts": 1772445600, "score": 1}'))["score"] == 1


@pytest.mark.parametrize("text", ['["a", "b"]', "['a', 'b']", "a, b"])
def test_list_inside_a_string_is_that_list(text):
    first, second = decode(monitor("ranking"), lines(PLAIN | {"items": text}, PLAIN | {"items": ["a", "b"]}))
    assert first == second


@pytest.mark.parametrize(
    "spelling",
    [
        *(TS, "2026-03-02 10:00:00", "2026-03-02T10:00", "2026-03-02t10:00:00z", "20260302T100000Z"),
        *("2026-03-02T11:00:00+01:00", "2026-03-02 05:00:00 -0500", "2026-03-02 11:00:00+01"),
        *("2026-03-02T10:00:00.000000000Z", "2026-03-02 10:00:00,000", "2026-03-02 10:00:00 UTC"),
        *("2026/3/2 10:00", "2026-03-02T11:00:00+01:00[Europe/Berlin]"),
        *(AT // 10**6, AT / 10**6, AT // 1000, AT, AT * 1000, str(AT // 1000)),
    ],
)
def test_time_is_read(spelling):
    assert only(monitor(), lines(PLAIN | {"ts": spelling}))["ts"] == AT


@pytest.mark.parametrize("spelling", ["02/03/2026", 20260302, 202603021000, 46082, "2030-01-01", "soon", True, -1])
def test_ambiguous_or_impossible_time_is_refused(spelling):
    assert only(monitor(), lines(PLAIN | {"ts": spelling})) == "bad_ts"


def test_stated_zone_applies_only_to_times_without_one():
    config = monitor(predictions={"time_zone": "Europe/Berlin"})
    results = decode(config, lines(PLAIN | {"ts": "2026-03-02 10:00:00"}, PLAIN))
    assert [event["ts"] for (event,) in results] == [AT - HOUR, AT]


def test_stated_format_settles_day_and_month():
    config = monitor(predictions={"time_format": "%d/%m/%Y %H:%M", "time_zone": "Europe/Berlin"})
    assert only(config, lines(PLAIN | {"ts": "02/03/2026 11:00"}))["ts"] == AT
