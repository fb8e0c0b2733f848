from contextlib import closing

import pytest

from scorewatch.sources.source import Loss
from scorewatch.sources.spool import LANE, SpoolFile, SpoolSource
from tests.sources.test_kafka import Reading


@pytest.fixture
def spool(tmp_path):
    with closing(SpoolFile(tmp_path / "posted.db")) as file:
        file.append(b"zero\none\ntwo\n", [], 1000)
        file.append(b"three\nfour\n", [("ce_id", "7")], 2000)
        yield file


def test_a_cursor_resumes_within_a_request_with_its_time_and_attributes(spool):
    (whole,) = SpoolSource(spool, {}).poll(()).chunks
    (rest,) = SpoolSource(spool, {LANE: whole.cursor(2)}).poll(()).chunks
    assert (list(rest.data), rest.timestamps()) == ([b"two", b"three", b"four"], [1000, 2000, 2000])
    assert [each.headers for each in rest.envelopes()] == [[], [("ce_id", b"7")], [("ce_id", b"7")]]


def test_only_what_a_checkpoint_has_wholly_passed_leaves_the_disk(spool, tmp_path):
    source = SpoolSource(spool, {})
    (chunk,) = source.poll(()).chunks
    assert len(Reading(SpoolSource(spool, {})).poll().all) == 5  # a second reader took nothing away
    source.release({LANE: chunk.cursor(4)})
    assert not [path for path in tmp_path.iterdir() if b"zero" in path.read_bytes()]
    spool.close()
    assert Reading(SpoolSource(spool, {LANE: chunk.cursor(4)})).poll().all == [b"four"]
    source.release({LANE: chunk.cursor(None)})
    spool.close()
    assert spool.extent()[1:] == (5, 5, 0)


def test_state_from_a_backup_is_told_what_is_gone_and_skips_nothing(spool, tmp_path):
    source = SpoolSource(spool, {})
    (chunk,) = source.poll(()).chunks
    source.release({LANE: chunk.cursor(3)})
    older = Reading(SpoolSource(spool, {LANE: chunk.cursor(1)})).poll()
    assert (older.all, older.losses) == ([b"three", b"four"], [Loss(LANE, 2)])
    with closing(SpoolFile(tmp_path / "new.db")) as new:
        new.append(b"a\nb\nc\nd\ne\nf\n", [], 3000)
        restored = SpoolSource(new, {LANE: chunk.cursor(None)})
        restored.release({LANE: chunk.cursor(None)})
        reading = Reading(restored).poll().poll()
    assert (len(reading.all), reading.losses) == (6, [Loss(LANE, None)])
