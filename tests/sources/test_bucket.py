"""Objects in a folder that stands in for a store and, with SCOREWATCH_FULL, on a real S3 server.

Every S3 client here has its endpoint on loopback, and its keys.
"""

import gzip
import os
import time
import uuid
from pathlib import Path

import pyarrow as pa
import pyarrow.fs
import pyarrow.parquet
import pytest

from scorewatch.errors import Unavailable, UserError
from scorewatch.runtime.replay import replay
from scorewatch.sources import bucket, files
from tests.cluster.seaweed import ENVIRONMENT, Seaweed
from tests.driving import monitor_config, summary_of, values
from tests.faults import test_sources as contract
from tests.faults.live import events, monitor
from tests.servers import wait_until
from tests.sources.test_files import Follower, lines, rows


@pytest.fixture(scope="module")
def seaweed(require):
    if not os.environ.get("SCOREWATCH_FULL"):
        pytest.skip("the server takes long to start; set SCOREWATCH_FULL")
    with pytest.MonkeyPatch.context() as patch:
        for name, value in ENVIRONMENT.items():
            patch.setenv(name, value)
        with require("weed") and Seaweed() as server:
            yield server


class Objects:
    """A folder of its own in the server's bucket."""

    def __init__(self, uri):
        self._options = uri.partition("?")[2]
        self._files, self._root = bucket.Bucket(uri, follow=False)._connection
        self._folder = uuid.uuid4().hex

    def uri(self, pattern):
        return f"s3://state/{self._folder}/{pattern}?{self._options}"

    def put(self, name, data):
        path = f"{self._root}/{self._folder}/{name}"
        if self._files.type_name == "local":
            return write_whole(Path(path), data)
        with self._files.open_output_stream(path, compression=None) as file:
            file.write(data)


def write_whole(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.with_name(".draft").write_bytes(data)
    path.with_name(".draft").rename(path)


@pytest.fixture(params=["folder", "s3"])
def objects(request, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "_SCAN_EVERY_SECONDS", 0)
    monkeypatch.setattr(bucket, "_LEAST_PAUSE_SECONDS", 0)
    monkeypatch.setattr(bucket, "_SECONDS_A_REQUEST", 0)
    monkeypatch.setattr(bucket, "_QUICK_OBJECTS_A_SECOND", 10**6)
    if request.param == "s3":
        return Objects(request.getfixturevalue("seaweed").uri)
    monkeypatch.setattr(bucket.Bucket, "_connection", (pyarrow.fs.LocalFileSystem(), str(tmp_path / "store")))
    return Objects("s3://state")


def parquet(records):
    sink = pa.BufferOutputStream()
    pyarrow.parquet.write_table(pa.Table.from_pylist(records), sink)
    return sink.getvalue()


def next_news(follower):
    def news():
        try:
            return follower.news()
        except Unavailable:
            return None

    return wait_until(news, 30, "records")


def test_replay_reads_every_format_and_a_table(tmp_path, objects):
    objects.put("p/version=v1/a b.parquet", parquet(rows([1, 2])))
    objects.put("p/version=v1/b.jsonl.gz", gzip.compress(lines(3)))
    objects.put("p/_temporary/c.jsonl", lines(4))
    objects.put("o/old.parquet", parquet([{"id": 1, "actual": 100}]))
    objects.put("o/new.parquet", parquet([{"id": number, "actual": 0} for number in (1, 2, 3)]))
    objects.put(f"o/_delta_log/{0:020}.json", b'{"add": {"path": "new.parquet"}}\n')
    streams = {"predictions": {"files": objects.uri("p")}, "outcomes": {"files": objects.uri("o/*.parquet")}}
    document = summary_of(replay("model", monitor_config(tmp_path, task="regression", **streams), tmp_path))
    assert (document["events"]["predictions"], document["events"]["outcomes"], values(document, "v1")["mae"]) == (
        3,
        3,
        2,
    )


@pytest.mark.parametrize("pattern", ["a.csv", "*.csv"])
def test_replaced_object_is_read_again_and_a_longer_one_read_on(tmp_path, objects, pattern):
    start = b"id,ts,prediction\n1,1772445600,1"
    objects.put("a.csv", start)
    follower = Follower(tmp_path, objects.uri(pattern))
    assert next_news(follower) == [1]
    objects.put("a.csv", start + b"\n2,1772445600,2\n")
    assert next_news(follower) == [2]
    objects.put("a.csv", start + b"0\n")
    assert next_news(Follower(tmp_path, objects.uri(pattern), follower.after)) == [10]


def test_old_folders_are_listed_only_now_and_then(tmp_path, objects, monkeypatch):
    monkeypatch.setattr(bucket, "_OBJECTS_A_REQUEST", 10)
    monkeypatch.setattr(bucket, "_FULL_OBJECTS_A_SECOND", 0.01)
    monkeypatch.setattr(bucket, "_BUSY_FOLDERS", 1)
    for number in range(24):
        objects.put(f"{1 + number // 12:02}/{1 + number % 12:02}/a.jsonl", lines(number))
    follower = Follower(tmp_path, objects.uri("**/*.jsonl"))
    assert next_news(follower) == list(range(24))
    listed = []
    list_folder = bucket.Bucket._list
    monkeypatch.setattr(bucket.Bucket, "_list", lambda *given: listed.append(given[1]) or list_folder(*given))
    objects.put("01/05/backfill.jsonl", lines(99))
    for number, name in enumerate(["02/12/b.jsonl", "02/13/a.jsonl", "03/01/a.jsonl"], 24):
        objects.put(name, lines(number))
        assert next_news(follower) == [number]
    assert len(set(listed)) <= 6
    monkeypatch.setattr(bucket, "time", type("Later", (), {"monotonic": lambda: time.monotonic() + 3600}))
    assert next_news(follower) == [99]


def test_wrong_bucket_or_keys_are_explained(tmp_path, seaweed, monkeypatch):
    with pytest.raises(UserError, match=r"No file matches s3://state/prefix\. Check"):
        files.Files(monitor_config(tmp_path, predictions={"files": seaweed.uri}).predictions[0], {}, follow=False)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "another")
    with pytest.raises(UserError, match="Cannot list s3://state/prefix"):
        files.Files(monitor_config(tmp_path, predictions={"files": seaweed.uri}).predictions[0], {}, follow=False)


@pytest.mark.parametrize(
    ("uri", "cause"),
    [("s3://key:secret@bucket/a", "secrets stay out"), ("abfs://c/a?sig=x", "secrets"), ("s3a://b", "like s3://")],
)
def test_uri_is_checked_without_connecting(tmp_path, uri, cause):
    with pytest.raises(UserError, match=cause):
        monitor_config(tmp_path, predictions={"files": uri})


class S3:
    trouble = "Cannot list"

    def __init__(self, request, folder):
        self.server = request.getfixturevalue("seaweed")
        self._objects = Objects(self.server.uri)
        self.config = {"monitors": {"model": monitor(*({"files": self._objects.uri(name)} for name in "po"))}}

    def send(self, agent, first, last):
        for name, records in zip("po", events(first, last), strict=True):
            self._objects.put(f"{name}/{first // 1000}/{first}.parquet", parquet(records))


def test_store_loses_nothing_and_counts_nothing_twice(request, tmp_path):
    contract.test_a_source_loses_nothing_and_counts_nothing_twice(S3, request, tmp_path)
