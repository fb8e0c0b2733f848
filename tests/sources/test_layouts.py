"""Folders as Spark, Hive and Delta leave them."""

import json

import pyarrow as pa
import pyarrow.parquet
import pytest

from scorewatch.errors import UserError
from scorewatch.events.decoder import Decoder
from scorewatch.runtime.replay import replay
from scorewatch.sources import files
from scorewatch.time import wall_clock
from tests.driving import monitor_config, summary_of, values, write_lines
from tests.sources.test_files import Follower, rows


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr(files, "_SCAN_EVERY_SECONDS", 0)


def write(path, records, **metadata):
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".parquet":
        pyarrow.parquet.write_table(pa.Table.from_pylist(records).replace_schema_metadata(metadata), path)
    elif path.suffix == ".csv":
        write_lines(path, [",".join(map(str, row)) for row in (records[0], *(each.values() for each in records))])
    else:
        write_lines(path, records)


@pytest.mark.parametrize("suffix", ["parquet", "csv", "jsonl"])
@pytest.mark.parametrize("fields", [{}, {"prediction": {"expr": "prediction"}}], ids=["paths", "expression"])
def test_folder_names_are_columns(tmp_path, suffix, fields):
    folders = ["version=v1/city=S%C3%A3o Paulo", "version=v2/city=__HIVE_DEFAULT_PARTITION__"]
    for folder in folders:
        write(tmp_path / "out" / folder / f"part-0.{suffix}", rows([1, 2]))
    write(tmp_path / "outcomes.jsonl", [{"id": 1, "actual": 0}])
    config = monitor_config(
        tmp_path, task="regression", predictions={"files": "out", "fields": fields}, segments="city"
    )
    document = summary_of(replay("model", config, tmp_path))
    assert (document["events"]["duplicates"], document["events"]["joined"], values(document, "v2")["mae"]) == (0, 2, 1)
    assert {result["segment_value"] for result in document["results"]} == {None, "São Paulo", "(missing)"}


@pytest.mark.parametrize(
    ("pattern", "found"), [("out", [0, 1]), ("out/**/*.jsonl", [0, 1]), ("out/_temporary/**/*", [2])]
)
def test_writers_own_files_are_no_data(tmp_path, pattern, found):
    names = ["a.jsonl", "_day=1/a.jsonl", "_temporary/0/a.jsonl", ".staging/a.jsonl", "_committed.jsonl", "a.jsonl.tmp"]
    for number, name in enumerate(names):
        write(tmp_path / "out" / name, rows([number]))
    assert Follower(tmp_path, pattern).news() == found


def test_named_index_of_a_data_frame_is_a_column(tmp_path):
    index = {"index_columns": [{"kind": "range", "name": "prediction", "start": 10, "stop": 16, "step": 2}]}
    write(tmp_path / "a.parquet", [{"id": n, "ts": 1772445600} for n in range(3)], pandas=json.dumps(index))
    assert Follower(tmp_path, "a.parquet").news() == [10, 12, 14]


def commit(table, version, *actions):
    write(table / "_delta_log" / f"{version:020}.json", actions)


def test_delta_table_gives_only_its_committed_files(tmp_path):
    for number, name in enumerate(["day=1 2/a", "day=1 2/b", "day=3/c"]):
        write(tmp_path / "t" / f"{name}.parquet", rows([number]))
    commit(tmp_path / "t", 0, {"add": {"path": "day=1%202/a.parquet"}})
    commit(tmp_path / "t", 1, {"remove": {"path": "day=1%202/a.parquet"}}, {"add": {"path": "day=1%202/b.parquet"}})
    follower = Follower(tmp_path, "t")
    assert follower.news() == [1]
    commit(tmp_path / "t", 2, {"add": {"path": "day=3/c.parquet"}})
    assert (follower.news(), follower.problems) == ([2], [])


def test_delta_table_whose_early_commits_are_gone_starts_from_its_checkpoint(tmp_path):
    for number in range(3):
        write(tmp_path / "t" / f"{number}.parquet", rows([number]))
    actions = [{"add": {"path": "1.parquet"}, "remove": None}, {"add": None, "remove": {"path": "0.parquet"}}]
    write(tmp_path / "t/_delta_log" / f"{10:020}.checkpoint.parquet", actions)
    commit(tmp_path / "t", 11, {"add": {"path": "2.parquet"}})
    assert Follower(tmp_path, "t/*.parquet").news() == [1, 2]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        (
            f"data/_delta_log/{0:020}.json",
            {"add": {"path": "a.parquet", "deletionVector": {"cardinality": 1}}},
            "deletion",
        ),
        (f"data/_delta_log/{7:020}.json", {"add": {"path": "a.parquet"}}, "commit 0 is missing"),
        ("metadata/v1.metadata.json", {}, "Iceberg"),
        ("data/.hoodie/hoodie.properties", {}, "Hudi"),
    ],
)
def test_table_whose_files_do_not_give_its_rows_is_refused(tmp_path, name, content, cause):
    write(tmp_path / "data/a.parquet", rows([1]))
    write(tmp_path / name, [content])
    follower = Follower(tmp_path, "data")
    assert follower.news() == [] and cause in follower.problems[0]
    with pytest.raises(UserError, match=cause):
        files.Files(monitor_config(tmp_path, predictions={"files": "data"}).predictions[0], {}, follow=False)


WIDE = {"embedding": [0.5, 0.5], "out": {"value": 2, "logits": [1.0]}, "Unit Price": 3, "a.b": 4, "inputs": [5]}


@pytest.mark.parametrize(
    ("prediction", "features", "read"),
    [
        ("out.value", [], {"out": {"value": 2}}),
        ("unit_price", ["a.b"], {"Unit Price": 3, "a.b": 4}),
        ({"expr": "inputs[0]"}, [], {"inputs": [5]}),
        ("inputs[0]", ["*"], {"out": {"value": 2}, "Unit Price": 3, "a.b": 4, "inputs": [5]}),
        ("a.b", ["embedding[*]"], {"embedding": [0.5, 0.5], "a.b": 4}),
        ({"expr": "length(keys(@))"}, [], WIDE),
    ],
)
def test_only_the_columns_in_use_are_read(tmp_path, prediction, features, read):
    write(tmp_path / "a.parquet", [{"id": 1, "ts": 1772445600} | WIDE])
    stream = {"files": "a.parquet", "fields": {"prediction": prediction}}
    config = monitor_config(tmp_path, task="regression", predictions=stream, features=features)
    decoder = Decoder(config, "predictions", config.predictions[0], [], None)
    source = files.Files(config.predictions[0], {}, follow=False)
    source.select(decoder.mapping.uses)
    (chunk,) = source.poll(()).chunks
    assert chunk.data.to_pylist() == [{"id": 1, "ts": 1772445600} | read]
    assert decoder.decode(chunk, wall_clock()).events.size == 1


def test_rows_without_any_column_in_use_are_rejected(tmp_path):
    write(tmp_path / "a.parquet", [WIDE] * 3)
    config = monitor_config(tmp_path, predictions={"files": "a.parquet"}, outcomes={"files": "*.parquet"})
    with pytest.raises(UserError, match="3 of 3 predictions were rejected, mostly as missing_id"):
        replay("model", config, tmp_path)
