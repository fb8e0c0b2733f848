"""Why records are left out. Each is left out alone, for the first reason found."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from scorewatch.columns import Array

IGNORED = "ignored"  # not meant for this stream, which is no reject
BLANK = "blank"  # no record at all
_DETAILS_KEPT = 20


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
        self.found: list[Fault] = []

    def add(self, bad: Array, reason: str, detail: Callable[[int], str] = lambda row: "") -> None:
        if bad.any():
            rows = (bad & self.good).nonzero()[0]
            self.good[rows] = False
            details = [detail(row) for row in rows[:_DETAILS_KEPT].tolist()]
            details += [""] * (len(rows) - len(details))
            self.found += map(Fault, self.records[rows].tolist(), [reason] * len(rows), details)


def shown(value: object) -> str:
    text = repr(value)
    return text if len(text) <= 80 else text[:77] + "..."
