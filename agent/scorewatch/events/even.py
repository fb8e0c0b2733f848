"""A raw column that arrives in pieces, most often with one shape throughout: UUIDs, ISO times, scores, probabilities.

MessagePack writes such values as rows of one width, which are read in place. That takes a third of the time that Arrow
needs to go through the objects, and the column is the same.
"""

from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from scorewatch.columns import Array
from scorewatch.events.values import Values, chain, pack

_ENCODER = msgspec.msgpack.Encoder()
_NUMBERS = {0xCB: ">f8", 0xCC: "u1", 0xCD: ">u2", 0xCE: ">u4", 0xCF: ">i8"}  # by their first byte
_FLOAT_BYTES = 9
_LIST_BYTES = 3  # the latter start a list of 16 to 65,535 values
_LEAST = 500
_SAMPLE = 10  # with fewer values nothing is gained; and this many show whether to try


class Gathered:
    def __init__(self, gaps: int = 0) -> None:
        """It starts with this many nulls."""
        self._data = bytearray(_LIST_BYTES)
        self._count = 0  # the first pieces, if they promised one shape
        self._others: list[Values] = [pa.nulls(gaps)] if gaps else []

    def add(self, values: list[Any]) -> None:
        """They must be such as JSON can hold."""
        if self._others or not _LEAST <= len(values) < 1 << 16 or not self._encode(values):
            self._others.append(pack(values))

    def _encode(self, values: list[Any]) -> bool:
        start = len(self._data) - _LIST_BYTES
        last = self._data[start:]
        try:
            if not (self._count or _promising(values[:_SAMPLE])):
                return False
            _ENCODER.encode_into(values, self._data, start)
        except (OverflowError, RecursionError):
            self._data[start:] = last
            return False
        self._data[start : start + _LIST_BYTES] = last  # over the list's own start, so that values follow values
        self._count += len(values)
        return True

    def column(self) -> Values:
        if not self._count:
            return chain(self._others)
        octets = np.frombuffer(self._data, np.uint8, offset=_LIST_BYTES)
        read = None if len(octets) % self._count else _of_one_width(octets.reshape(self._count, -1))
        if read is None:
            read = pack(msgspec.msgpack.decode(b"\xdd" + self._count.to_bytes(4) + octets.data))
        return chain([read, *self._others])


def _promising(sample: list[Any]) -> bool:
    first = sample[0]
    if any(type(value) is not type(first) for value in sample) or isinstance(first, bool | list):
        return False
    if isinstance(first, dict):
        return all(list(each) == list(first) and set(map(type, each.values())) == {float} for each in sample)
    return len({len(_ENCODER.encode(value)) for value in sample}) == 1


def _of_one_width(rows: Array) -> Values | None:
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
        if not first or not _alike(rows, list(range(start))):
            return None
        text = rows[:, start:].view(f"V{width - start}").tobytes()  # a row at a time is quicker
        return _strings(np.arange(count + 1, dtype=np.int32) * (width - start), text)
    if isinstance(first, dict):
        return _maps(rows, first)
    if width == 1:
        return pa.array(rows[:, 0].astype(np.int64)) if rows.max() < 0x80 else None
    if (kind := _NUMBERS.get(int(rows[0, 0]))) and _alike(rows, [0]):
        numbers = rows[:, 1:].view(kind)[:, 0].astype(type(first))
        return pa.array(numbers) if isinstance(first, float) or numbers.min() >= 0 else None
    return None


def _alike(rows: Array, places: list[int]) -> bool:
    return all((rows[:, place] == rows[0, place]).all() for place in places)


def _strings(offsets: Array, data: bytes) -> Any:
    return pa.StringArray.from_buffers(len(offsets) - 1, pa.py_buffer(offsets), pa.py_buffer(data))


def _maps(rows: Array, first: dict[str, float]) -> Values | None:
    """The first row's keys in their order, each with a float."""
    count, width = rows.shape
    ends = np.cumsum([len(_ENCODER.encode(key)) + _FLOAT_BYTES for key in first])
    digits = ((ends + width - ends[-1])[:, None] + np.arange(-8, 0)).ravel()
    differences = np.bitwise_or.reduce(rows ^ rows[0])
    if np.delete(differences, digits).any():
        return None
    numbers = rows.take(digits, axis=1).view(">f8").astype(np.float64).ravel()
    keys = [key.encode() for key in first]
    offsets = np.zeros(len(numbers) + 1, np.int32)
    np.cumsum(np.tile(np.array(list(map(len, keys)), np.int32), count), out=offsets[1:])
    starts = np.arange(count + 1, dtype=np.int32) * len(keys)
    return pa.MapArray.from_arrays(starts, _strings(offsets, b"".join(keys) * count), numbers)
