"""Ids that version 0.1 stored under the hash of another spelling, such as a UUID in upper case."""

import numpy as np

from scorewatch.columns import Table, constant
from scorewatch.ledger.index import RunIndex, Wanted
from scorewatch.time import NEVER


def with_stored_keys(tables: list[Table], indexes: list[RunIndex], reach: int) -> list[Table]:
    """An event keeps its `former_key` if the ledger has that, so that it meets the events that were stored."""
    return [_rekeyed(table, indexes, reach) if "former_key" in table and table.size else table for table in tables]


def _rekeyed(table: Table, indexes: list[RunIndex], reach: int) -> Table:
    table = Table(table)
    former = table.pop("former_key")
    keys, codes = np.unique(former, return_inverse=True)
    earliest = NEVER if "origin" in table else table["ts"].min() - reach  # one without a time joins however late
    wanted = Wanted(keys, constant(earliest, len(keys)), constant(table["ts"].max() + reach, len(keys)))
    stored = np.zeros(len(keys), bool)
    for index in indexes:
        stored[index.find(wanted).get("id", [])] = True
    return Table(table, key=np.where(stored[codes], former, table["key"]))
