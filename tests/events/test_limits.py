import gzip
import tracemalloc

import pytest

from scorewatch.config.stream import StreamConfig
from scorewatch.events.typed import MAX_LIST_LENGTH, MAX_TEXT_BYTES
from scorewatch.sources.files import Files
from scorewatch.sources.source import MAX_RECORD_BYTES
from scorewatch.tasks.multiclass.settings import MAX_CLASSES
from tests.events.decoding import TS, decode, encoded, lines, messages, monitor, table

GOOD = {"id": 1, "ts": TS, "score": 0.5, "items": [1], "probabilities": {"a": 1}}
DEEP = b"[" * 100_000 + b"]" * 100_000


def reasons(results):
    return [each if isinstance(each, str) else "read" for result in results for each in result]


@pytest.mark.parametrize("chunk_of", [lines, messages])
@pytest.mark.parametrize(
    ("task", "record", "reason"),
    [
        ("binary", GOOD | {"note": "x" * MAX_RECORD_BYTES}, "too_large"),
        ("binary", GOOD | {"id": "x" * (MAX_TEXT_BYTES + 1)}, "bad_id"),
        ("binary", GOOD | {"ts": " " * 500_000 + "1"}, "bad_ts"),
        ("binary", GOOD | {"score": "1" * 500_000 + "x"}, "bad_score"),
        ("binary", b'{"id": %s}' % DEEP, "malformed"),
        ("binary", b'{"unused": %s}' % DEEP, "malformed"),
        ("ranking", GOOD | {"items": DEEP.decode()}, "bad_items"),
        ("ranking", GOOD | {"items": list(range(MAX_LIST_LENGTH + 1))}, "bad_items"),
        ("multiclass", GOOD | {"probabilities": dict.fromkeys(range(MAX_CLASSES + 1), 1e-4)}, "bad_probabilities"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_record_over_a_limit_is_rejected_alone(chunk_of, task, record, reason):
    after = GOOD | {"probabilities": {"new": 1}}
    assert reasons(decode(monitor(task), chunk_of(GOOD, record, after))) == ["read", reason, "read"]


def test_class_past_the_limit_is_rejected_and_known_ones_go_on():
    records = lines(*({"id": 1, "label": label} for label in [*range(MAX_CLASSES + 1), 0]))
    assert reasons(decode(monitor("multiclass"), records, "outcomes"))[-3:] == ["read", "bad_label", "read"]


def test_rows_cannot_multiply_a_large_field():
    config = monitor(predictions={"rows": "items"})
    records = lines(GOOD | {"items": [0] * 10_001}, GOOD | {"items": [0] * 10_000, "id": "x" * 900_000}, GOOD)
    assert [set(reasons([result])) for result in decode(config, records)] == [{"too_large"}, {"too_large"}, {"read"}]


@pytest.mark.parametrize(("cell", "reason"), [(b'"open', "malformed"), (b"x" * MAX_RECORD_BYTES, "too_large")], ids=len)
def test_csv_row_is_rejected_alone(cell, reason):
    row = b"1,1772445600,0.5,"
    results = decode(monitor(), table(b"id,ts,score,note", row, row + cell, row, row + b'"shut"'))
    assert reasons(results) == ["read", reason, "read", "read"]


@pytest.mark.parametrize(("filling", "megabytes"), [(b"x", 256), (b"\n", 1)])
def test_gzip_that_expands_hugely_is_read_in_bounded_chunks(tmp_path, filling, megabytes):
    path, good = tmp_path / "events.jsonl.gz", encoded(GOOD) + b"\n"
    members = gzip.compress(filling * 2**20) * megabytes
    path.write_bytes(gzip.compress(good) + members + gzip.compress(b"\n" + good))
    source, chunks = Files(StreamConfig(files=[path]), {}, follow=False), []
    tracemalloc.start()
    while any((poll := source.poll(())).lag.values()):
        chunks += poll.chunks
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    data = [chunk.data.text for chunk in chunks + poll.chunks]
    assert peak < 40e6 and max(each.count(b"\n") for each in data) <= 2**17
    assert data[0].startswith(good) and data[-1].endswith(good)
