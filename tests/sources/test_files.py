import gzip
import json
import os

import pyarrow as pa
import pyarrow.parquet
import pytest

from scorewatch.events.decoder import Decoder
from scorewatch.sources import files, parquet, text
from scorewatch.time import wall_clock
from tests.driving import monitor_config


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(files, "_SCAN_EVERY_SECONDS", 0)
    monkeypatch.setattr(text, "_HEAD_BYTES", 200)
    monkeypatch.setattr(text, "_CHUNK_BYTES", 400)
    monkeypatch.setattr(parquet, "_CHUNK_ROWS", 7)


def rows(numbers):
    return [{"id": number, "ts": 1772445600, "prediction": number} for number in numbers]


def lines(*numbers):
    return "".join(json.dumps(row) + "\n" for row in rows(numbers)).encode()


def append(path, data):
    with path.open("ab") as file:
        file.write(data)


class Follower:
    def __init__(self, folder, pattern, cursors=None):
        config = monitor_config(folder, task="regression", predictions={"files": pattern})
        self.source = files.Files(config.predictions[0], cursors or {}, follow=True)
        self._decoder = Decoder(config, "predictions", config.predictions[0], [], None)
        self.before, self.after = {}, {}  # cursors: before each number, and after all

    def news(self):
        numbers = []
        while True:
            poll = self.source.poll(())
            self.after |= {chunk.partition: chunk.cursor(None) for chunk in poll.chunks}
            for chunk in (chunk for chunk in poll.chunks if len(chunk.data)):
                decoded = self._decoder.decode(chunk, wall_clock())
                assert {fault.reason for fault in decoded.faults} <= {"blank"}
                numbers += decoded.events["prediction"].tolist()
                for number, record in zip(decoded.events["prediction"], decoded.records.tolist(), strict=True):
                    self.before[number] = json.loads(json.dumps({chunk.partition: chunk.cursor(record)}))
            if not any(poll.lag.values()):
                self.problems = poll.problems
                return sorted(numbers)


def test_files_appear_and_grow_and_half_a_line_waits(tmp_path):
    follower = Follower(tmp_path, "*.jsonl")
    assert follower.news() == [] and "No file matches" in follower.problems[0]
    append(tmp_path / "a.jsonl", lines(1, 2)[:-9])
    assert follower.news() == [1]
    append(tmp_path / "a.jsonl", lines(2)[-9:])
    append(tmp_path / "b.jsonl", lines(3))
    assert (follower.news(), follower.news(), follower.problems) == ([2, 3], [], [])


def test_whole_object_needs_no_newline(tmp_path):
    append(tmp_path / "a.jsonl", lines(1, 2).rstrip())
    follower = Follower(tmp_path, "a.jsonl")
    assert (follower.news(), follower.news()) == ([1, 2], [])
    append(tmp_path / "a.jsonl", b"\r\n" + lines(3))
    assert Follower(tmp_path, "a.jsonl", follower.after).news() == follower.news() == [3]


def test_stray_quote_holds_no_line_back(tmp_path):
    append(tmp_path / "a.csv", b'id,ts,prediction,note\n1,1772445600,1,a 5" disk\n2,1772445600,2,\n')
    assert Follower(tmp_path, "a.csv").news() == [1, 2]


def test_half_written_cell_of_several_lines_waits(tmp_path):
    append(tmp_path / "a.csv", b'id,ts,prediction,note\n1,1772445600,1,"two\n')
    follower = Follower(tmp_path, "a.csv")
    assert follower.news() == follower.news() == []
    append(tmp_path / "a.csv", b'lines"\n')
    assert follower.news() == [1]


@pytest.mark.parametrize("pattern", ["a.jsonl", "a.jsonl*"])
def test_rotation_neither_skips_nor_repeats(tmp_path, pattern):
    append(tmp_path / "a.jsonl", lines(1))
    follower = Follower(tmp_path, pattern)
    assert follower.news() == [1]
    append((tmp_path / "a.jsonl").rename(tmp_path / "a.jsonl.1"), lines(2))
    append(tmp_path / "a.jsonl", lines(3))
    assert follower.news() == [2, 3]


@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize(
    "replacement",
    [[7], range(50, 90), range(50, 99), [*range(10, 30), 99, *range(31, 52)]],
    ids=["truncated", "same size", "longer", "mended in the middle"],
)
def test_overwritten_file_is_read_from_its_start(tmp_path, replacement, restart):
    append(tmp_path / "a.jsonl", lines(*range(10, 50)))
    os.utime(tmp_path / "a.jsonl", (1e9, 1e9))
    follower = Follower(tmp_path, "a.jsonl")
    follower.news()
    (tmp_path / "a.jsonl").write_bytes(lines(*replacement))
    follower = Follower(tmp_path, "a.jsonl", follower.after) if restart else follower
    assert follower.news() == sorted(replacement)


def test_gzip_is_read_while_it_is_written(tmp_path):
    with gzip.open(tmp_path / "a.jsonl.gz", "wb") as file:
        follower = Follower(tmp_path, "*.gz")
        for numbers in (range(20), range(20, 22)):
            file.write(lines(*numbers))
            file.flush()
            assert follower.news() == list(numbers)
    append(tmp_path / "a.jsonl.gz", gzip.compress(lines(22)))
    assert (follower.news(), follower.problems) == ([22], [])


def test_unreadable_file_is_reported_and_read_once_mended(tmp_path):
    append(tmp_path / "a.jsonl", lines(1).decode().encode("utf-16"))
    append(tmp_path / "b.jsonl", lines(2))
    follower = Follower(tmp_path, "*.jsonl")
    assert follower.news() == [2] and "UTF-16" in follower.problems[0]
    (tmp_path / "a.jsonl").write_bytes(lines(1))
    assert (follower.news(), follower.problems) == ([1], [])


def test_glob_works_in_a_folder_with_brackets(tmp_path):
    (tmp_path / "[1]").mkdir()
    append(tmp_path / "[1]" / "a.jsonl", lines(1))
    assert Follower(tmp_path / "[1]", "*.jsonl").news() == [1]


def write(path, numbers):
    if path.suffix == ".parquet":
        return pyarrow.parquet.write_table(pa.Table.from_pylist(rows(numbers)), path, row_group_size=10)
    table = "Title\nid,ts,prediction,note\n" + "".join(f'{n},1772445600,{n},"a\nb"\n\n' for n in numbers)
    data = table.encode() if ".csv" in path.suffixes else lines(*numbers)
    with pa.output_stream(path) as file:  # compressed as its name says
        file.write(data.replace(b"\n", b"") if path.stem == "joined" else data)


@pytest.mark.parametrize(
    "name", ["a.jsonl", "a.jsonl.gz", "a.csv", "a.csv.gz", "a.csv.zst", "joined.json", "a.parquet"]
)
def test_reading_resumes_before_any_record(tmp_path, name):
    write(tmp_path / name, range(30))
    follower = Follower(tmp_path, name)
    assert follower.news() == list(range(30))
    for number, cursors in follower.before.items():
        assert Follower(tmp_path, name, cursors).news() == list(range(int(number), 30))
    assert Follower(tmp_path, name, follower.after).news() == []
    write(tmp_path / name, range(100, 131))
    assert Follower(tmp_path, name, follower.before[2]).news() == list(range(100, 131))
