"""Parquet inputs that are wide or in many parts, each beside the plain form of the same events."""

import json
import os
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.jobs import write_job
from tests.driving import COMMAND

FILES = 1000
EMBEDDING_FILES = 30
EMBEDDING_WIDTH = 768
ROUNDS = 3
# A child starts out with its parent's peak memory as its own, so a small process in between does the measuring.
_MEASURE = """import os, subprocess, sys
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
sys.exit(os.waitstatus_to_exitcode(status))"""


def least_cost(commands, rounds=ROUNDS):
    """For each, the least CPU seconds and peak megabytes of a whole process. They take turns, to share any noise."""
    costs = [
        [subprocess.check_output([sys.executable, "-c", _MEASURE, *map(os.fspath, each)]).split() for each in commands]
        for _ in range(rounds)
    ]
    return np.array(costs).astype(float).min(axis=0).tolist()


def replay_command(folder, name, predictions, outcomes, **settings):
    monitor = {"task": "binary", "horizon": "2d", "segments": ["region"]} | settings
    monitor |= {"predictions": {"files": str(predictions)}, "outcomes": {"files": str(outcomes)}}
    (folder / f"{name}.yaml").write_text(json.dumps({"monitors": {"model": monitor}}))
    return [*COMMAND, "replay", "--json", "-c", folder / f"{name}.yaml"]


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
        replay_command(folder, "one", predictions, outcomes),
        replay_command(folder, "many", parts, outcomes),
        replay_command(folder, "both", parts, _in_parts(outcomes, folder / "outcomes", FILES)),
    ]


def _with_embedding(folder, size):
    predictions, outcomes = write_job("parquet", folder, size)
    random = np.random.default_rng(2)

    def widened(table):
        numbers = pa.array(random.random(len(table) * EMBEDDING_WIDTH, np.float32))
        offsets = pa.array(np.arange(len(table) + 1, dtype=np.int32) * EMBEDDING_WIDTH)
        return table.append_column("embedding", pa.ListArray.from_arrays(offsets, numbers))

    return [
        replay_command(folder, "narrow", _in_parts(predictions, folder / "narrow", EMBEDDING_FILES), outcomes),
        replay_command(folder, "wide", _in_parts(predictions, folder / "wide", EMBEDDING_FILES, widened), outcomes),
    ]


def inputs(folder, size=1_000_000):
    """The two jobs have a fifth and three fifths of `size` as their rows."""
    (one, _), (many, _), (both, _) = least_cost(_many_files(folder / "files", size // 5))
    print(f"{size // 5:,} predictions in {FILES:,} Parquet files: {many:.2f} CPU s, {many / one:.1f} times one file's")
    print(f"The same, with their outcomes in {FILES:,} more: {both:.2f} CPU s, {both / one:.1f} times")
    (_, narrow), (_, wide) = least_cost(_with_embedding(folder / "embedding", size * 3 // 5))
    job = f"{EMBEDDING_FILES} Parquet files with an unused column of {EMBEDDING_WIDTH} floats"
    print(f"{job}: {wide:,.0f} MB, {wide / narrow:.2f} times the {narrow:,.0f} MB without it")
