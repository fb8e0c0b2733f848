"""The columns of the ledger. Each task adds its own to these."""

import numpy as np

from scorewatch.columns import ColumnType
from scorewatch.tasks.protocol import Task

# An outcome's `origin` is 0 if it has a time of its own. Otherwise it has its message's, or is from a file.
STAMPED = 1
FIRST_FILE = 2  # and up: a hash of the file's name

_PREDICTIONS = {
    "key": ColumnType(np.uint64),  # the hash of the id
    "ts": ColumnType(np.int64),
    "variant": ColumnType(np.uint32),  # the hash of the version and the `distinct_by` fields
    "version": ColumnType(np.uint8),  # a code, as in each "segment NAME" column
    "weight": ColumnType(np.float64, 1),
    "censored": ColumnType(np.uint8),
}
_OUTCOMES = {
    "key": ColumnType(np.uint64),
    "ts": ColumnType(np.int64),
    "value": ColumnType(np.float64),  # infinite for a withdrawal
    "slot": ColumnType(np.uint64),  # the hash of a clicked item; 0 for an outcome that stands for the whole prediction
    "origin": ColumnType(np.uint32),
    # For one without a time from a file, `ts` is when it was read. These two say which of several is the latest.
    "written": ColumnType(np.int64),
    "line": ColumnType(np.uint32),
    "revision": ColumnType(np.int64),  # of two with one time the higher is the later, as from a rewritten file
}
_LABELLED = {
    "value": ColumnType(np.float64),
    "delay": ColumnType(np.int64),  # negative where the label is the default
}


def prediction_columns(task: Task) -> dict[str, ColumnType]:
    return _PREDICTIONS | dict(task.prediction_columns)


def outcome_columns(task: Task) -> dict[str, ColumnType]:
    return _OUTCOMES | dict(task.judgement_columns)


def labelled_columns(task: Task) -> dict[str, ColumnType]:
    """Of a prediction once it is joined with its label."""
    return prediction_columns(task) | _LABELLED | dict(task.judgement_columns)
