"""The stored form of panes and of a monitor's state. Both are compressed, with a checksum that shows damage."""

import threading
from typing import Any, TypeVar

import msgspec
import numpy as np
import zstandard

from scorewatch.columns import Array
from scorewatch.stats.accumulator import Accumulator, Layouts
from scorewatch.stats.bins import Bins, narrowed
from scorewatch.windows.recipes import FORMAT_1_RECIPE

T = TypeVar("T")
_RECIPES = "recipes"  # kept among a pane's tables, as the keys of one that has no values
_local = threading.local()


class Damaged(Exception):
    """Stored bytes are not what was written."""


def pack(value: Any) -> bytes:
    if not hasattr(_local, "compressor"):
        _local.compressor = zstandard.ZstdCompressor(level=-1, write_checksum=True)
    return bytes(_local.compressor.compress(msgspec.msgpack.encode(value)))


def inflate(data: bytes) -> bytes:
    try:
        return zstandard.decompress(data)
    except (zstandard.ZstdError, TypeError) as error:  # the latter where damage has changed the type of a cell
        raise Damaged(error) from None


def decode(data: bytes, kind: type[T]) -> T:
    try:
        return msgspec.msgpack.decode(data, type=kind)
    except msgspec.DecodeError as error:
        raise Damaged(error) from None


def unpack(data: bytes, kind: type[T]) -> T:
    return decode(inflate(data), kind)


def pack_pane(pane: Accumulator) -> bytes:
    tables = {_RECIPES: (_key_steps(np.array(sorted(pane.recipes), np.int64)), b"", 0, 0)}
    for name, table in pane.tables().items():
        keys, values, shift = narrowed(table)
        stored = values.astype(values.dtype.newbyteorder("<"), copy=False)
        tables[name] = _key_steps(keys), stored.tobytes(), len(values), shift
    return pack(tables)


def _key_steps(keys: Array) -> bytes:
    return np.diff(keys, prepend=0).astype("<i8").tobytes()


def unpack_pane(data: bytes, layouts: Layouts) -> Accumulator:
    tables = {}
    for name, (steps, values, rows, shift) in unpack(data, dict[str, tuple[bytes, bytes, int, int]]).items():
        keys = np.frombuffer(steps, "<i8").cumsum()
        kind = "<f4" if 2 * len(values) == rows * len(steps) else "<f8"
        tables[name] = narrowed(Bins(keys, np.frombuffer(values, kind).reshape(rows, len(keys)), shift))
    recipes = tables.pop(_RECIPES).keys.tolist() if _RECIPES in tables else [FORMAT_1_RECIPE]
    return Accumulator.of(layouts, tables, frozenset(recipes))
