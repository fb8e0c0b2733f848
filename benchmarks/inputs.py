"""Inputs that are wide or in many parts, each beside the plain form of the same events."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.jobs import write_job
from tests.driving import COMMAND

FEATURES = 50
FILES = 1000
EMBEDDING_FILES = 30
EMBEDDING_WIDTH = 768
ROUNDS = 3
LOOP = [sys.executable, Path(__file__).parent / "peers" / "loop.py"]
# A child starts out with its parent's peak memory as its own, so a small process in between does the measuring.
_MEASURE = """import os, subprocess, sys
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
sys.exit(os.waitstatus_to_exitcode(status))"""


def _best(commands):
    """For each, the least CPU seconds and peak megabytes of a whole process. They take turns, to share any noise."""
    rounds = [
        [subprocess.check_output([sys.executable, "-c", _MEASURE, *map(os.fspath, each)]).split() for each in commands]
        for _ in range(ROUNDS)
    ]
    return np.array(rounds).astype(float).min(axis=0).tolist()


def _replay(folder, name, predictions, outcomes):
    monitor = {"task": "binary", "horizon": "2d", "segments": ["region"]}
    monitor |= {"predictions": {"files": str(predictions)}, "outcomes": {"files": str(outcomes)}}
    (folder / f"{name}.yaml").write_text(json.dumps({"monitors": {"model": monitor}}))
    return [*COMMAND, "replay", "--json", "-c", folder / f"{name}.yaml"]


def _with_features(folder, size):
    """Four in five are numbers, and the others words."""
    predictions, outcomes = write_job("binary", folder, size)
    random = np.random.default_rng(1)
    words = np.array(["card", "wallet", "transfer", "voucher"])
    columns = [
        random.lognormal(2, 1, 10_000).round(3) if n % 5 else random.choice(words, 10_000) for n in range(FEATURES)
    ]
    names = [f"feature_{n}" for n in range(FEATURES)]
    rows = zip(*(column.tolist() for column in columns), strict=True)
    tails = [b"," + orjson.dumps(dict(zip(names, row, strict=True)))[1:] + b"\n" for row in rows]
    narrow = predictions.rename(folder / "narrow.jsonl")
    with narrow.open("rb") as lines, predictions.open("wb") as file:
        file.writelines(line[:-2] + tails[n % len(tails)] for n, line in enumerate(lines))
    return [[*LOOP, "binary", folder], _replay(folder, "wide", predictions, outcomes)]


def _in_parts(path, folder, count, change=lambda table: table):
    table = pq.read_table(path)
    folder.mkdir()
    for number, rows in enumerate(np.array_split(np.arange(len(table)), count)):
        pq.write_table(change(table.take(rows)), folder / f"part-{number:05}.parquet")
    return folder


def _many_files(folder, size):
    predictions, outcomes = write_job("parquet", folder, size)
    parts = _in_parts(predictions, folder / "predictions", FILES)
    return [
        _replay(folder, "one", predictions, outcomes),
        _replay(folder, "many", parts, outcomes),
        _replay(folder, "both", parts, _in_parts(outcomes, folder / "outcomes", FILES)),
    ]


def _with_embedding(folder, size):
    predictions, outcomes = write_job("parquet", folder, size)
    random = np.random.default_rng(2)

    def widened(table):
        numbers = pa.array(random.random(len(table) * EMBEDDING_WIDTH, np.float32))
        offsets = pa.array(np.arange(len(table) + 1, dtype=np.int32) * EMBEDDING_WIDTH)
        return table.append_column("embedding", pa.ListArray.from_arrays(offsets, numbers))

    return [
        _replay(folder, "narrow", _in_parts(predictions, folder / "narrow", EMBEDDING_FILES), outcomes),
        _replay(folder, "wide", _in_parts(predictions, folder / "wide", EMBEDDING_FILES, widened), outcomes),
    ]


def inputs(folder, size=1_000_000):
    """`size` is that of the job with features. The Parquet jobs have a fifth and three fifths as many rows."""
    (loop, _), (ours, _) = _best(_with_features(folder / "features", size))
    print(
        f"{size:,} predictions with {FEATURES} unwatched features: {ours:.2f} CPU s, {loop / ours:.2f}x the bare loop"
    )
    (one, _), (many, _), (both, _) = _best(_many_files(folder / "files", size // 5))
    print(f"{size // 5:,} predictions in {FILES:,} Parquet files: {many:.2f} CPU s, {many / one:.1f} times one file's")
    print(f"The same, with their outcomes in {FILES:,} more: {both:.2f} CPU s, {both / one:.1f} times")
    (_, narrow), (_, wide) = _best(_with_embedding(folder / "embedding", size * 3 // 5))
    job = f"{EMBEDDING_FILES} Parquet files with an unused column of {EMBEDDING_WIDTH} floats"
    print(f"{job}: {wide:,.0f} MB, {wide / narrow:.2f} times the {narrow:,.0f} MB without it")
