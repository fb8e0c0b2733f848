"""What happens to files while the agent runs, or is down. It reaches the totals of a replay of what they held."""

import gzip
import json
import os
import shutil
import time
import zlib

import pyarrow as pa
import pyarrow.parquet
import pytest

from scorewatch.runtime.loop import StoredLoop
from scorewatch.runtime.replay import replay
from scorewatch.sources import files, proof, text
from scorewatch.state.local import LocalBackend
from scorewatch.time import wall_clock
from tests.driving import monitor_config, summary_of, values
from tests.sources.test_files import Follower, append, lines

AT = int(time.time()) - 86_400


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr(files, "_SCAN_EVERY_SECONDS", 0)


class Running:
    """The agent's loop on real files. With `restarts`, it is down between any two looks at them."""

    def __init__(self, folder, restarts, predictions="p.csv", outcomes="o.csv"):
        self.folder = folder
        streams = {"predictions": {"files": predictions}, "outcomes": {"files": outcomes}}
        self.config = monitor_config(folder, task="regression", horizon="7d", **streams)
        self._restarts = restarts
        self._loop = None

    def look(self):
        if self._loop is None:
            backend = LocalBackend(self.folder / ".state", writable=True)
            self._loop = StoredLoop("model", self.config, backend, self._open, wall_clock())
        for _ in range(2):
            while self._loop.step(wall_clock()) or not self._loop.drained:
                pass
        self.problems = [problem for stream in self._loop.feed.streams.values() for problem in stream.problems]
        found = totals(self._loop.monitor)
        if self._restarts:
            self._loop.save(wall_clock())
            self._loop.close()
            self._loop = None
        return found

    def _open(self, stream, source, cursors, start):
        return files.Files(source, cursors, follow=True)

    def replayed(self, **patterns):
        streams = {
            name: {"files": patterns.get(name, getattr(self.config, name)[0].files)}
            for name in ("predictions", "outcomes")
        }
        (self.folder / ".replay").mkdir(exist_ok=True)
        config = monitor_config(self.folder, task="regression", horizon="7d", **streams)
        return totals(replay("model", config, self.folder / ".replay"))


def totals(monitor):
    events = monitor.state.events
    mae = values(summary_of(monitor)).get("mae") if events["joined"] else None
    return {"joined": events["joined"], "unlabelled": events["unlabelled"], "rejected": events["rejected"], "mae": mae}


def age(path, seconds):
    os.utime(path, (time.time() - seconds,) * 2)


def table(header, rows):
    return "".join(",".join(map(str, row)) + "\n" for row in [header.split(","), *rows]).encode()


def predictions(numbers):
    return table("id,ts,prediction", [(number, AT, 0) for number in numbers])


def compress(path, keep=False):
    path.with_name(path.name + ".gz").write_bytes(gzip.compress(path.read_bytes()))
    if not keep:
        path.unlink()


either_way = pytest.mark.parametrize("restarts", [False, True], ids=["running", "down"])


@either_way
def test_writer_that_pauses_in_a_line_loses_nothing(tmp_path, restarts):
    agent = Running(tmp_path, restarts, "p.jsonl")
    append(tmp_path / "p.jsonl", b'{"id": 1, "ts": %d, "prediction": 10' % AT)
    append(tmp_path / "o.csv", b"id,ts,actual\n1,%d,250" % AT)
    for name in ("p.jsonl", "o.csv"):
        age(tmp_path / name, 600)
    assert agent.look() == {"joined": 0, "unlabelled": 0, "rejected": 0, "mae": None}
    assert ["has no end" in problem for problem in agent.problems] == [True, True]
    append(tmp_path / "p.jsonl", b"00}\n")
    append(tmp_path / "o.csv", b"010\n")
    assert agent.look() == agent.replayed() == {"joined": 1, "unlabelled": 0, "rejected": 0, "mae": 249_010}
    assert agent.problems == []


@either_way
@pytest.mark.parametrize(("rest", "mae"), [(b"010\n", 250_010), (b"\r\n", 250)], ids=["cut", "whole"])
def test_last_line_is_read_in_the_end_and_put_right_if_it_grows(tmp_path, restarts, rest, mae):
    agent = Running(tmp_path, restarts)
    append(tmp_path / "p.csv", predictions([1]))
    append(tmp_path / "o.csv", b"id,ts,actual\n1,%d,-250" % AT)
    age(tmp_path / "o.csv", 2 * 3600)
    assert agent.look() == agent.replayed() and agent.look()["mae"] == 250
    append(tmp_path / "o.csv", rest)
    assert agent.look() == agent.replayed() and agent.look()["mae"] == mae


def test_file_that_ends_where_a_buffer_would_waits_longer(tmp_path):
    start = b"id,ts,prediction\n1,%d,1\n" % AT
    append(tmp_path / "a.csv", start + (b"2,%d,2" % AT).rjust(4096 - len(start)))
    age(tmp_path / "a.csv", 2 * 3600)
    assert Follower(tmp_path, "a.csv").news() == [1]


@either_way
@pytest.mark.parametrize("overlap", [False, True])
def test_old_labels_that_are_gzipped_undo_no_correction(tmp_path, restarts, overlap):
    agent = Running(tmp_path, restarts, outcomes="labels/*")
    (tmp_path / "labels").mkdir()
    append(tmp_path / "p.csv", predictions(range(4)))
    append(tmp_path / "labels/1.csv", table("id,actual", [(number, 8) for number in range(4)]))
    age(tmp_path / "labels/1.csv", 7200)
    agent.look()
    append(tmp_path / "labels/2.csv", table("id,actual", [(0, 0)]))
    age(tmp_path / "labels/2.csv", 3600)
    expected = agent.replayed()
    assert agent.look() == expected and expected["mae"] == 6
    compress(tmp_path / "labels/1.csv", keep=overlap)
    if overlap:
        assert agent.look() == agent.replayed() == expected
        (tmp_path / "labels/1.csv").unlink()
    assert agent.look() == expected


def evaluation(numbers):
    return table("prediction,actual", [(number / 7, 0) for number in numbers])


@either_way
@pytest.mark.parametrize("change", ["gzip", "zstd", "rename", "copy", "move by copying", "copy and truncate"])
def test_rows_without_ids_count_once_under_any_name(tmp_path, restarts, change):
    agent = Running(tmp_path, restarts, "*.csv*", "*.csv*")
    log = tmp_path / "a.csv"
    append(log, evaluation(range(40)))
    assert agent.look()["joined"] == 40
    append(log, evaluation(range(40, 50)).partition(b"\n")[2])  # not yet read when it is copied
    if change == "gzip":
        compress(log)
    elif change == "zstd":
        (tmp_path / "a.csv.zst").write_bytes(pa.compress(log.read_bytes(), "zstd"))
    elif change == "rename":
        log.rename(tmp_path / "b.csv")
    else:
        shutil.copy(log, tmp_path / "b.csv")
    if change == "move by copying":
        log.unlink()
    if change == "copy and truncate":
        log.write_bytes(b"")
    assert agent.look() == agent.look() == pytest.approx(agent.replayed())
    assert agent.look()["joined"] == 50


@either_way
def test_copy_of_a_parquet_file_counts_once(tmp_path, restarts):
    agent = Running(tmp_path, restarts, "*.parquet", "*.parquet")
    rows = pa.table({"prediction": [number / 7 for number in range(40)], "actual": [0] * 40})
    pyarrow.parquet.write_table(rows, tmp_path / "a.parquet")
    agent.look()
    shutil.copy(tmp_path / "a.parquet", tmp_path / "b.parquet")
    assert agent.look() == agent.replayed()
    (tmp_path / "a.parquet").unlink()
    assert agent.look()["joined"] == agent.look()["joined"] == 40


@either_way
def test_gzip_that_is_being_written_is_no_new_file(tmp_path, restarts):
    agent = Running(tmp_path, restarts, "a.csv*", "a.csv*")
    append(tmp_path / "a.csv", evaluation(range(400)))
    packed = gzip.compress((tmp_path / "a.csv").read_bytes())
    for part in (b"", packed[:5], packed[5:900], packed[900:]):
        append(tmp_path / "a.csv.gz", part)
        assert agent.look()["joined"] == 400
    (tmp_path / "a.csv").unlink()
    assert agent.look()["joined"] == agent.look()["joined"] == 400


@pytest.mark.parametrize(
    "contents",
    [
        {"a.csv": b"prediction,actual\n0,0\n", "b.csv": b"prediction,actual\n0,0\n"},
        {"a.csv": evaluation(range(200)), "b.csv": evaluation([*range(199), 3])},
        {"version=1/a.csv": evaluation(range(200)), "version=2/a.csv": evaluation(range(200))},
    ],
    ids=["alike by chance", "alike but for the end", "other partitions"],
)
def test_other_files_are_not_taken_for_copies(tmp_path, contents):
    for name, content in contents.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        append(tmp_path / name, content)
    agent = Running(tmp_path, False, "**/*.csv", "**/*.csv")
    rows = sum(content.count(b"\n") - 1 for content in contents.values())
    assert agent.look()["joined"] == agent.replayed()["joined"] == rows


def export(changed, rows=1000):
    return table("id,ts,note,actual", [(n, AT, "x" * 10_000, 1 if n in changed else 9) for n in range(rows)])


@either_way
@pytest.mark.parametrize("rows", [1000, 1001], ids=["same size", "longer"])
def test_export_that_is_rewritten_with_a_change_near_its_end(tmp_path, restarts, rows):
    agent = Running(tmp_path, restarts)
    append(tmp_path / "p.csv", predictions(range(1001)))
    append(tmp_path / "o.csv", export([]))
    assert agent.look()["mae"] == 9
    (tmp_path / "o.csv").write_bytes(export([950], rows))
    assert agent.look() == agent.replayed() and agent.look()["mae"] < 9


@either_way
@pytest.mark.parametrize("by_rename", [False, True])
def test_label_that_is_changed_back_is_a_correction_too(tmp_path, restarts, by_rename):
    agent = Running(tmp_path, restarts)
    append(tmp_path / "p.csv", predictions(range(3)))
    for step, changed in enumerate([[], [2], [], [2], [1, 2]]):
        draft = tmp_path / ("draft" if by_rename else "o.csv")
        draft.write_bytes(export(changed, 3))
        age(draft, 100 - step)
        draft.rename(tmp_path / "o.csv")
        assert agent.look() == agent.replayed()


def test_growing_file_is_checked_in_full_only_now_and_then(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "_CHECKED_BYTES_A_SECOND", 1)
    checks = []
    renewed = proof.Proof.renewed
    monkeypatch.setattr(proof.Proof, "renewed", lambda *given: checks.append(1) or renewed(*given))
    append(tmp_path / "a.jsonl", lines(*range(10, 30)))
    follower = Follower(tmp_path, "a.jsonl")
    follower.news()
    for number in range(30, 40):
        append(tmp_path / "a.jsonl", lines(number))
        assert follower.news() == [number]
    assert len(checks) == 1
    (tmp_path / "a.jsonl").write_bytes(lines(10, 11, 99, *range(13, 41)))
    assert follower.news() == [40]
    later = time.monotonic() + 10_000
    monkeypatch.setattr(time, "monotonic", lambda: later)
    assert 99 in follower.news()


@either_way
@pytest.mark.parametrize("unfinished", ["x.csv.gz.part", "x.csv.gz.download"])
def test_file_is_read_once_it_has_its_real_name(tmp_path, restarts, unfinished):
    agent = Running(tmp_path, restarts, "x.*", "x.*")
    append(tmp_path / unfinished, gzip.compress(evaluation(range(5))))
    agent.look()
    (tmp_path / unfinished).rename(tmp_path / "x.csv.gz")
    assert agent.look() == agent.replayed() and agent.problems == []


@either_way
@pytest.mark.parametrize(
    "names", ["p.csv.1 p.csv.2", "p.csv-20260303 p.csv-20260302.gz", "p.2026-03-03.csv.gz p.2026-03-02.csv.gz"]
)
def test_log_that_rotates_twice_to_names_that_do_not_match(tmp_path, restarts, names):
    agent = Running(tmp_path, restarts)
    log = tmp_path / "p.csv"
    append(tmp_path / "o.csv", table("id,ts,actual", [(number, AT, number) for number in range(9)]))
    for name, seconds in (("p.csv.3", 900), ("p.csv.bak", 0), ("p-other.csv", 0)):
        append(tmp_path / name, predictions([name]))
        age(tmp_path / name, seconds)
    append(log, predictions([0, 1]))
    age(log, 600)
    agent.look()
    append(log, b"2,%d,0\n" % AT)
    for name, numbers in zip(reversed(names.split()), ([3, 4], [5]), strict=True):
        rotated = log.rename(tmp_path / name.removesuffix(".gz"))
        append(log, predictions(numbers))
        if name.endswith(".gz"):
            compress(rotated)
    assert agent.look() == agent.look() == agent.replayed(predictions=["p.csv", *names.split()])
    assert agent.look()["joined"] == 6


def test_file_that_the_patterns_no_longer_match_is_left(tmp_path):
    append(tmp_path / "a.jsonl", lines(1))
    follower = Follower(tmp_path, "*.jsonl")
    follower.news()
    append(tmp_path / "a.jsonl", lines(2))
    assert Follower(tmp_path, "b*.jsonl", follower.after).news() == []


def released_cursors(path, size):
    """As version 0.1 stored them, for a file of which so many bytes were read."""
    data = path.read_bytes()[:size]
    status = path.stat()
    start = zlib.crc32(data[: 8 << 20])
    cursor = {"offset": size, "records": data.count(b"\n"), "sum": start, "inside": False, "disk": size}
    cursor["proof"] = [size, start, len(data[-256:]), zlib.crc32(data[-256:])]
    done = {"done": [status.st_size, status.st_mtime_ns]} if size == status.st_size else {}
    return json.loads(json.dumps({f"file {status.st_ino}": cursor | done}))


@pytest.mark.parametrize("padding", [0, 900_000], ids=["small", "over 8 MB"])
@pytest.mark.parametrize("change", ["none", "grown", "rotated", "gzipped", "rewritten"])
def test_cursor_of_the_last_release_still_serves(tmp_path, change, padding):
    log = tmp_path / "a.jsonl"
    append(log, lines(*range(10, 20)).replace(b"}", b" " * padding + b"}"))
    age(log, 60)
    cursors = released_cursors(log, log.stat().st_size)
    if change == "rewritten":
        log.write_bytes(log.read_bytes().replace(b"19", b"20"))
    elif change != "none":
        append(log, lines(20))
    if change == "rotated":
        log.rename(tmp_path / "a.jsonl.1")
    if change == "gzipped":
        compress(log)
    follower = Follower(tmp_path, ["a.jsonl", "*.gz"], cursors)
    assert follower.news() == {"none": [], "rewritten": [*range(10, 19), 20]}.get(change, [20])
    append(log, lines(21))
    assert Follower(tmp_path, ["a.jsonl", "*.gz"], cursors | follower.after).news() == [21]


def test_parquet_cursor_of_the_last_release_still_serves(tmp_path):
    rows = pa.table({"id": [1, 2, 3], "ts": [AT] * 3, "prediction": [1, 2, 3]})
    pyarrow.parquet.write_table(rows, tmp_path / "a.parquet")
    status = (tmp_path / "a.parquet").stat()
    cursor = {"proof": [status.st_size, status.st_mtime_ns], "records": 1, "skip": 1, "done": None}
    assert Follower(tmp_path, "a.parquet", {f"file {status.st_ino}": cursor}).news() == [3]
