"""The stored form of panes and of a monitor's state. Both are compressed, with a checksum that shows damage."""

import threading
from typing import Any, TypeVar

import msgspec
import numpy as np
import zstandard

from scorewatch.feed.feed import FeedState
from scorewatch.monitor import MonitorState
from scorewatch.stats.accumulator import Accumulator
from scorewatch.stats.bins import Bins, narrowed
from scorewatch.time import DAY, NEVER, ceil
from scorewatch.windows.history import Period
from scorewatch.windows.panes import PaneKey, Panes

FORMAT = 1
DAMAGE = (zstandard.ZstdError, msgspec.DecodeError, ValueError)
T = TypeVar("T")
_local = threading.local()


class Checkpoint(msgspec.Struct):
    meaning: dict[str, Any]
    monitor: MonitorState = msgspec.field(default_factory=MonitorState)
    feed: FeedState = msgspec.field(default_factory=FeedState)
    saved_at: int = 0
    in_memory_from: int = NEVER  # older panes are read only for reports


def pack(value: Any) -> bytes:
    if not hasattr(_local, "compressor"):
        _local.compressor = zstandard.ZstdCompressor(level=-1, write_checksum=True)
    return bytes(_local.compressor.compress(msgspec.msgpack.encode(value)))


def unpack(data: bytes, kind: type[T]) -> T:
    return msgspec.msgpack.decode(zstandard.decompress(data), type=kind)


def pack_pane(pane: Accumulator) -> bytes:
    tables = {}
    for name, table in pane.tables().items():
        keys, values, shift = narrowed(table)
        stored = values.astype(values.dtype.newbyteorder("<"), copy=False)
        tables[name] = np.diff(keys, prepend=0).astype("<i8").tobytes(), stored.tobytes(), len(values), shift
    return pack(tables)


def unpack_pane(data: bytes) -> dict[str, Bins]:
    tables = {}
    for name, (steps, values, rows, shift) in unpack(data, dict[str, tuple[bytes, bytes, int, int]]).items():
        keys = np.frombuffer(steps, "<i8").cumsum()
        kind = "<f4" if 2 * len(values) == rows * len(steps) else "<f8"
        tables[name] = narrowed(Bins(keys, np.frombuffer(values, kind).reshape(rows, len(keys)), shift))
    return tables


def gather(panes: Panes, key: PaneKey, data: bytes, totals: Period | None = None) -> None:
    """Put a stored pane in its place; or with `totals`, merge one of a segment into that period's first day."""
    tables = unpack_pane(data)
    if totals and key.segment:
        merged = panes.change(key._replace(start=ceil(totals.start, DAY), step=DAY))
        for name, table in tables.items():
            merged.add(name, table)
    else:
        panes.put(key, Accumulator.of(panes.layouts(key), tables))
