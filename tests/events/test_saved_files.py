"""The same events, however they were saved, give the same result or a message that names the cause."""

import bz2
import csv
import gzip
import io
import json
import lzma
import zlib
from datetime import datetime

import pyarrow as pa
import pyarrow.parquet
import pytest

from scorewatch.errors import UserError
from scorewatch.runtime.replay import replay
from tests.driving import monitor_config, summary_of, values

CLEAN = """id,ts,score,label,region
valid,2026-03-02 10:00:00,0.7,1,Zürich
2,2026-03-02 10:01:00,0.25,0,Zürich
3,2026-03-02 10:02:00,0.5,1,south east
4,2026-03-02 10:03:00,0.6,0,south east
"""
HEADER, BODY = CLEAN.split("\n", 1)
ROWS = [row | {"score": float(row["score"]), "label": int(row["label"])} for row in csv.DictReader(io.StringIO(CLEAN))]
JSON = "".join(json.dumps(row) + "\n" for row in ROWS)


def replayed(folder, name, content, **settings):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    streams = {stream: {"files": name} | settings.pop(stream, {}) for stream in ("predictions", "outcomes")}
    return replay("model", monitor_config(folder, **streams, **settings), folder)


def parquet(rows, **types):
    table, sink = pa.Table.from_pylist(rows), io.BytesIO()
    pyarrow.parquet.write_table(table.cast(pa.schema((f.name, types.get(f.name, f.type)) for f in table.schema)), sink)
    return sink.getvalue()


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    document = summary_of(replayed(tmp_path_factory.mktemp("clean"), "a.jsonl", JSON, segments="region", threshold=0.7))
    assert (values(document)["roc_auc"], values(document)["recall"]) == (0.75, 0.5)
    return document


TIMED = [row | {"ts": datetime.fromisoformat(row["ts"]), "label": bool(row["label"])} for row in ROWS]
SAVED = {
    "clean.csv": CLEAN,
    "mark.csv": "\ufeff" + CLEAN,
    "crlf.csv": CLEAN.replace("\n", "\r\n"),
    "doubled-cr.csv": CLEAN.replace("\n", "\r\r\n"),
    "unended.csv": CLEAN.rstrip(),
    "decimal-commas.csv": CLEAN.replace(",", ";").replace(".", ","),
    "semicolons.csv": CLEAN.replace(",", ";"),
    "decimal-commas.tsv": CLEAN.replace(",", "\t").replace(".", ","),
    "padded.csv": CLEAN.upper().split("\n")[0].replace(",", " , ") + "\n" + BODY.replace(",", ", "),
    "quoted.csv": '"' + CLEAN.replace(",", '", "').replace("\n", '"\n"')[:-1],
    "blank-rows.csv": CLEAN.replace("\n", "\n\n,,,,\n"),
    "title.csv": "Scores, March\n\n" + CLEAN,
    "joined.csv": CLEAN.replace("\n3,", f"\n\ufeff{HEADER}\n3,"),
    "words.csv": CLEAN.replace(",1,Z", ",TRUE,Z").replace(",1,s", ",yes,s").replace(",0,", ",No,"),
    "notes.csv": f"{HEADER},note\n" + BODY.replace("\n", ',"two\nlines"\n'),
    "zipped.csv.gz": gzip.compress(CLEAN.encode(), mtime=0),
    "zipped.csv.bz2": bz2.compress(CLEAN.encode()),
    "zipped.csv.xz": lzma.compress(CLEAN.encode()),
    "zipped.csv.deflate": zlib.compress(CLEAN.encode()),
    "zipped.json.zst": pa.compress(JSON.encode(), "zstd", asbytes=True),
    "zipped.json.lz4": pa.compress(JSON.encode(), "lz4", asbytes=True),
    "backslashes.csv": f"{HEADER},note\n" + BODY.replace("\n", ',"a \\"b\\", 5\\""\n'),
    "joined.json": JSON.replace("}\n", ', "note": "}{"}'),
    "padded.jsonl": JSON.replace('"Z\\u00fcrich"', '" Zu\\u0308rich "'),
    "windows.jsonl": "\ufeff" + JSON.replace("\n", "\r\n\r\n"),
    "text.parquet": parquet(ROWS),
    "typed.parquet": parquet(TIMED, score=pa.float32(), ts=pa.timestamp("ns"), id=pa.large_string()),
    "decimal.parquet": parquet(ROWS, score=pa.decimal128(5, 2), region=pa.dictionary(pa.int8(), pa.string())),
}


@pytest.mark.parametrize("name", SAVED)
def test_result_is_that_of_the_clean_file(tmp_path, expected, name):
    assert summary_of(replayed(tmp_path, name, SAVED[name], segments="region", threshold=0.7)) == expected


REFUSED = {
    "wide.csv": (CLEAN.encode("utf-16"), "UTF-16"),
    "mac.csv": (CLEAN.replace("\n", "\r"), "carriage return"),
    "latin.csv": (CLEAN.replace("south east", "Genève").encode("latin-1"), "not UTF-8"),
    "dates.csv": (CLEAN.replace("2026-03-02", "02/03/2026"), "line 2: .* day and month is ambiguous"),
    "twice.csv": (CLEAN.replace("region", "Score"), "2 columns are named `score`"),
    "headless.csv": (BODY, "no header names"),
    "percent.csv": (CLEAN.replace(",0.", ",9"), "between 0 and 1"),
    "renamed.csv": (CLEAN.replace("label", "truth"), "no `label`"),
    "array.json": (json.dumps(ROWS * 20, indent=1), "one object on each line"),
    "cut.jsonl.gz": (gzip.compress(JSON.encode())[:-12], "cut short"),
    "cut.parquet": (parquet(ROWS)[:-12], "cut short"),
    "latin.jsonl": (JSON.replace("\\u00fc", "ü").encode("latin-1"), "Set `encoding`"),
    "frame.json": (json.dumps({key: dict(enumerate(row[key] for row in ROWS)) for key in ROWS[0]}), "orient="),
    "cut.csv.zst": (SAVED["zipped.json.zst"][:-5], "cut short"),
    "plain.csv.bz2": (CLEAN, "damaged or not bz2"),
    "book.xlsx": (b"PK", "Save it as CSV"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_message_names_the_cause(tmp_path, name):
    with pytest.raises(UserError, match=REFUSED[name][1]):
        replayed(tmp_path, name, REFUSED[name][0], segments="region")


@pytest.mark.parametrize("encoding", ["windows-1252", "UTF-16", "utf-8-sig"])
@pytest.mark.parametrize("name", ["a.csv", "a.jsonl.gz"])
def test_stated_encoding_is_read(tmp_path, expected, name, encoding):
    content = (
        CLEAN.encode(encoding) if name == "a.csv" else gzip.compress(JSON.replace("\\u00fc", "ü").encode(encoding))
    )
    streams = {stream: {"encoding": encoding} for stream in ("predictions", "outcomes")}
    assert summary_of(replayed(tmp_path, name, content, segments="region", threshold=0.7, **streams)) == expected


def test_point_among_semicolons_is_not_guessed_to_be_decimal(tmp_path):
    (reject,) = replayed(tmp_path, "a.csv", "prediction;actual\n900;950\n980;1.020\n", task="regression").state.rejects
    assert reject.place.endswith("line 3") and "ambiguous" in reject.detail


def test_total_row_is_no_prediction(tmp_path):
    monitor = replayed(
        tmp_path, "a.csv", "ts,prediction,actual\n2026-03-02,1,2\n2026-03-02,1,2\n,2,4\n", task="regression"
    )
    assert values(summary_of(monitor))["mae"] == 1


def test_table_needs_neither_ids_nor_times(tmp_path):
    assert values(summary_of(replayed(tmp_path, "a.csv", "score,label\n0.9,1\n0.9,1\n0.2,0\n0.5,\n")))["roc_auc"] == 1


def test_outcomes_beside_predictions_share_their_id_and_time(tmp_path):
    text = CLEAN.replace("id,ts", "request,when").replace("2026-03-02", "02.03.2026")
    mapping = {"fields": {"id": "request", "ts": "when"}, "time_format": "%d.%m.%Y %H:%M:%S"}
    assert summary_of(replayed(tmp_path, "a.csv", text, predictions=mapping, horizon="1h"))["events"]["joined"] == 4
