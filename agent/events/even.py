"""A raw column that arrives in pieces, most often with one shape throughout: UUIDs, ISO times, scores, probabilities.

MessagePack writes such values as rows of one width, which are read in place. That takes a third of the time that Arrow
needs to go through the objects, and the column is the same.
"""

from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from agent.columns import Array
from agent.events.values import Values, chain, pack

_encode = msgspec.msgpack.Encoder().encode
_NUMBERS = {0xCB: ">f8", 0xCC: "u1", 0xCD: ">u2", 0xCE: ">u4", 0xCF: ">i8"}  # by their first byte
_FLOAT_BYTES = 9
_LEAST, _SAMPLE = 500, 10  # with fewer values nothing is gained; and this many show whether to try


class Gathered:
    def __init__(self, gaps: int = 0) -> None:
        """It starts with this many nulls."""
        self._rows: list[memoryview] = []  # of the first pieces, for as long as their size suggests one shape
        self._width = 0
        self._others: list[Values] = [pa.nulls(gaps)] if gaps else []

    def add(self, values: list[Any]) -> None:
        """They must be such as JSON can hold."""
        if self._others or not self._add_rows(values):
            self._others.append(pack(values))

    def _add_rows(self, values: list[Any]) -> bool:
        try:
            if not self._rows:
                self._width = _even_width(values[:_SAMPLE]) if len(values) >= _LEAST else 0
            data = _encode(values) if self._width else b"\0"
        except (OverflowError, RecursionError):
            return False
        start = {0xDC: 3, 0xDD: 5}.get(data[0], 1)  # the list's own header
        if even := len(data) - start == self._width * len(values) > 0:
            self._rows.append(memoryview(data)[start:])
        return even

    def column(self) -> Values:
        if not self._rows:
            return chain(self._others)
        data = b"".join(self._rows)
        rows = np.frombuffer(data, np.uint8).reshape(-1, self._width)
        even = _read(rows)
        if even is None:
            even = pack(msgspec.msgpack.decode(b"\xdd" + len(rows).to_bytes(4) + data))
        return chain([even, *self._others])


def _even_width(sample: list[Any]) -> int:
    """0 if these are not of one shape."""
    rows = list(map(_encode, sample))
    if len(set(map(len, rows))) > 1 or _read(np.frombuffer(b"".join(rows), np.uint8).reshape(len(rows), -1)) is None:
        return 0
    return len(rows[0])


def _read(rows: Array) -> Values | None:
    """None unless each row holds one value of the first row's shape."""
    try:
        first = msgspec.msgpack.decode(rows[0].data)
    except (ValueError, RecursionError):
        return None
    count, width = rows.shape
    if first is None:
        return pa.nulls(count) if _alike(rows, [0]) else None
    if isinstance(first, str):
        start = width - len(first.encode())
        if not _alike(rows, list(range(start))):
            return None
        return _strings(np.arange(count + 1, dtype=np.int32) * (width - start), _text(rows[:, start:]))
    if isinstance(first, dict) and first and all(type(value) is float for value in first.values()):
        return _maps(rows, first)
    if width == 1:
        return pa.array(rows[:, 0].astype(np.int64)) if rows.max() < 0x80 else None
    if (kind := _NUMBERS.get(int(rows[0, 0]))) and _alike(rows, [0]):
        numbers = rows[:, 1:].view(kind)[:, 0].astype(type(first))
        return pa.array(numbers) if isinstance(first, float) or numbers.min() >= 0 else None
    return None


def _alike(rows: Array, places: list[int]) -> bool:
    columns = rows.T[places]
    return bool((columns == columns[:, :1]).all())


def _text(octets: Array) -> bytes:
    return octets.view(f"V{octets.shape[1]}").tobytes() if octets.size else b""  # a row at a time is quicker


def _strings(offsets: Array, data: bytes) -> Any:
    return pa.StringArray.from_buffers(len(offsets) - 1, pa.py_buffer(offsets), pa.py_buffer(data))


def _maps(rows: Array, first: dict[str, float]) -> Values | None:
    """The same keys in the same order, each with a float."""
    count, width = rows.shape
    ends = np.cumsum([len(_encode(key)) + _FLOAT_BYTES for key in first])
    digits = ((ends + width - ends[-1])[:, None] + np.arange(-8, 0)).ravel()
    if not _alike(rows, np.setdiff1d(np.arange(width), digits).tolist()):
        return None
    numbers = rows.take(digits, axis=1).view(">f8").astype(np.float64).ravel()
    keys = [key.encode() for key in first]
    offsets = np.zeros(len(numbers) + 1, np.int32)
    np.cumsum(np.tile(np.array(list(map(len, keys)), np.int32), count), out=offsets[1:])
    starts = np.arange(count + 1, dtype=np.int32) * len(keys)
    return pa.MapArray.from_arrays(starts, _strings(offsets, b"".join(keys) * count), numbers)
