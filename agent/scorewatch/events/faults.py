"""Why records are left out. Each is left out alone, for the first reason found."""

import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from scorewatch.columns import Array

IGNORED = "ignored"  # not meant for this stream, which is no reject
BLANK = "blank"  # no record at all
NOT_UTF8 = "is not UTF-8. Set `encoding`, such as windows-1252"
_DETAILS_KEPT = 20
# Details are stored, and records may be personal.
_VALUE_LENGTH = 40
_EXCERPT_LENGTH = 16
_MAIL_ADDRESS = re.compile(r"[^\s\"',;|:<>()\[\]{}@]{1,64}(@|%40)[^\s\"',;|<>()\[\]{}]*")


class Fault(NamedTuple):
    record: int
    reason: str
    detail: str = ""


class Faults:
    """Which rows of a chunk are still good, and why the others are not."""

    def __init__(self, records: Array) -> None:
        """`records` numbers the record that each row came from."""
        self.records = records
        self.good = np.ones(len(records), bool)
        self.ignored = np.zeros(len(records), bool)
        self.found: list[Fault] = []

    def add(self, bad: Array, reason: str, detail: Callable[[int], str] = lambda row: "") -> None:
        if bad.any():
            rows = (bad & self.good).nonzero()[0]
            self.good[rows] = False
            self.ignored[rows] = reason == IGNORED
            details = [detail(row) for row in rows[:_DETAILS_KEPT].tolist()]
            details += [""] * (len(rows) - len(details))
            self.found += map(Fault, self.records[rows].tolist(), [reason] * len(rows), details)


def masked(text: str) -> str:
    return _MAIL_ADDRESS.sub("...@...", text)


def shown(value: object) -> str:
    """The start of one field's value."""
    text = masked(repr(value)[:1000])
    return text if len(text) <= _VALUE_LENGTH else text[: _VALUE_LENGTH - 3] + "..."


def excerpt(record: str) -> str:
    """Enough of a record to know it by, and never more than half.

    >>> print(excerpt('{"to": "ann@example.org", "score": }'))
    '{"to": "...@..."'...
    """
    return repr(masked(record[:1000])[: min(_EXCERPT_LENGTH, len(record) // 2)]) + "..."
