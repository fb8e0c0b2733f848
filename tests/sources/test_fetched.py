"""Whole fetches must give what kafka-python gives record by record."""

import random
import struct

import pytest
from crc32c import crc32c
from kafka import TopicPartition
from kafka.consumer.fetcher import Fetcher, IsolationLevel
from kafka.errors import CorruptRecordError
from kafka.record import MemoryRecords
from kafka.record.default_records import DefaultRecordBatchBuilder
from kafka.record.legacy_records import LegacyRecordBatchBuilder

from scorewatch.sources.kafka import batches
from scorewatch.sources.kafka import internals as fetched
from scorewatch.sources.kafka.internals import Fetched

APPENDED, MARKER = 8, 32


class Aborted:
    def __init__(self, producer_id, first_offset):
        self.producer_id, self.first_offset = producer_id, first_offset


def batch(offset, records, codec=0, producer=-1, flags=0):
    """Each record is its offset's step, a time, a key, a value and headers."""
    builder = DefaultRecordBatchBuilder(2, codec, producer >= 0, producer, min(producer, 0), min(producer, 0), 1 << 24)
    for record in records:
        builder.append(*record)
    data = builder.build()
    data[22] |= flags
    struct.pack_into(">q", data, 0, offset)
    return sealed(data)


def sealed(data):
    struct.pack_into(">I", data, 17, crc32c(data[21:]))
    return bytes(data)


def random_log(rng):
    """Compacted batches of three producers, two of which write transactions that overlap."""

    def part():
        return rng.choice([None, b"", b"a\n" * rng.choice([1, 30, 32, 100, 4090, 5000, 70_000]), rng.randbytes(9)])

    data, offset, began, aborted = b"", rng.choice([0, 2**40]), {}, []
    first = offset + rng.randrange(4)
    for _ in range(rng.randint(1, 12)):
        producer = rng.choice([-1, 1, 2])
        if producer in began and rng.random() < 0.5:
            start, commit = began.pop(producer), rng.randrange(2)
            aborted += [] if commit else [Aborted(producer, start)]
            data += batch(offset, [(0, 0, struct.pack(">hh", 0, commit), bytes(6), [])], 0, producer, MARKER)
            offset += 1
            continue
        began |= {producer: began.get(producer, offset)} if producer > 0 else {}
        steps = sorted(rng.sample(range(rng.choice([8, 20_000])), rng.randint(1, 8)))
        records = [
            (step, rng.choice([5, 1_800_000_000_000]), part(), part(), [("é", part())] * rng.randrange(3))
            for step in steps
        ]
        data += batch(offset, records, rng.randrange(5), producer, rng.choice([0, APPENDED]))
        offset += steps[-1] + 1
    return data + batch(offset, [(0, 0, None, b"cut off" * 20, [])])[: rng.randrange(150)], first, aborted


def opened(kind, data, first=0, aborted=()):
    options = {"isolation_level": IsolationLevel.READ_COMMITTED, "aborted_transactions": aborted}
    return kind(first, TopicPartition("topic", 0), MemoryRecords(data), **options)


def rows(part):
    found = part.take()
    if not found:
        return []
    values, offset, timestamps, envelopes = found[0]
    assert len(found) == len(values)
    columns = map(offset, range(len(values))), timestamps(), values, envelopes()
    return [
        (place, time, value, key, list(headers)) for place, time, value, (key, headers) in zip(*columns, strict=True)
    ]


@pytest.fixture(autouse=True)
def _however_small(monkeypatch):
    monkeypatch.setattr(fetched, "_FEW_BYTES", 61)


@pytest.mark.parametrize("seeds", range(0, 300, 100))
def test_records_and_the_next_offset_equal_the_clients_own(seeds):
    for seed in range(seeds, seeds + 100):
        log = random_log(random.Random(seed))
        ours, theirs = opened(Fetched, *log), opened(Fetcher.PartitionRecords, *log)
        assert rows(ours) == [(r.offset, r.timestamp, r.value, r.key, r.headers) for r in theirs.take()], seed
        assert (ours.next_fetch_offset, ours.leader_epoch) == (theirs.next_fetch_offset, theirs.leader_epoch), seed


def test_a_flipped_bit_or_a_wrong_count_is_refused():
    good = batch(0, [(step, 0, None, b"value", []) for step in range(3)])
    for damaged in (
        good[:-3] + b"V" + good[-2:],
        *(sealed(bytearray(good[:60] + n + good[61:])) for n in (b"\1", b"\2", b"\4")),
    ):
        with pytest.raises(CorruptRecordError):
            opened(Fetched, damaged).take()


def test_a_fetch_that_expands_hugely_ends_early_and_loses_nothing(monkeypatch):
    monkeypatch.setattr(batches, "_MAX_BYTES", 150_000)
    part = opened(Fetched, b"".join(batch(n, [(0, 0, None, bytes(100_000), [])], codec=4) for n in range(9)))
    assert ([row[0] for row in rows(part)], part.next_fetch_offset) == ([0, 1], 2)


def test_a_log_from_before_format_2_is_read():
    builder = LegacyRecordBatchBuilder(1, 0, 1 << 20)
    builder.append(0, 7, b"key", b"old")
    data = bytes(builder.build()) + batch(1, [(0, 8, None, b"new", [])])
    assert rows(opened(Fetched, data)) == [(0, 7, b"old", b"key", []), (1, 8, b"new", None, [])]


@pytest.mark.parametrize("few_bytes", [61, 4000])
def test_an_emptied_marker_is_passed_and_damage_holds_back_nothing_before_it(few_bytes, monkeypatch):
    monkeypatch.setattr(fetched, "_FEW_BYTES", few_bytes)
    first, second, third = (batch(offset, [(0, 0, None, b"value", [])]) for offset in (0, 2, 3))
    part = opened(Fetched, first + batch(1, [], producer=1, flags=MARKER) + second + third[:-2] + b"!\0")
    assert ([row[0] for row in rows(part)], part.next_fetch_offset) == ([0, 2], 3)


def test_a_fetch_of_very_many_tiny_records_ends_early(monkeypatch):
    monkeypatch.setattr(batches, "_MAX_BYTES", 30_000)
    records = [(step, 0, None, b"", []) for step in range(100)]
    part = opened(Fetched, b"".join(batch(100 * number, records) for number in range(9)))
    assert (len(rows(part)), part.next_fetch_offset) == (200, 200)
