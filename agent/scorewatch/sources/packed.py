"""The lines of a file, or the values of messages, end to end in one buffer."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pyarrow as pa

from scorewatch.columns import Array


@dataclass(frozen=True, slots=True)
class Packed:
    """A newline follows each record. It is no part of it, and a message may hold others."""

    text: bytes | bytearray | memoryview
    bounds: Array  # where each record starts, and where the last newline ends
    nulls: Array | None = None  # which are tombstones, if any is

    @staticmethod
    def of_lines(text: bytes | bytearray, ends: Array | None = None) -> Packed:
        """`ends` are the places after its newlines."""
        if not text.endswith(b"\n"):
            text = text + b"\n"
            ends = None
        return Packed(text, np.append(0, line_ends(text) if ends is None else ends))

    @staticmethod
    def of(values: Sequence[bytes | None]) -> Packed:
        nulls = np.array([value is None for value in values]) if None in values else None
        parts: Sequence[bytes] = values if nulls is None else [value or b"" for value in values]  # type: ignore[assignment]
        sizes = np.fromiter(map(len, parts), np.int64, len(parts))
        return Packed(b"\n".join([*parts, b""]), np.append(0, (sizes + 1).cumsum()), nulls)

    @staticmethod
    def cut(data: bytes, starts: Array, sizes: Array) -> Packed:
        """Parts of `data` in their order, with at least one byte after each. A negative size means a tombstone."""
        if not len(starts):
            return Packed.of([])
        text, bounds = joined_parts(data, starts, starts + np.maximum(sizes, 0) + 1)
        octets = np.frombuffer(text, np.uint8)
        octets[bounds[1:] - 1] = ord("\n")
        return Packed(octets.data, bounds, sizes < 0 if sizes.min() < 0 else None)

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def __iter__(self) -> Iterator[bytes | None]:
        return iter(self.values(0, len(self)))

    def values(self, first: int, end: int) -> list[bytes | None]:
        bounds = self.bounds[first : end + 1]
        text = bytes(self.text[bounds[0] : bounds[-1]])
        values: list[bytes | None] = [text[start : stop - 1] for start, stop in pairwise((bounds - bounds[0]).tolist())]
        for row in () if self.nulls is None else self.nulls[first:end].nonzero()[0].tolist():
            values[row] = None
        return values


def joined_parts(data: bytes, starts: Array, ends: Array) -> tuple[memoryview, Array]:
    """Parts of `data` that follow each other there, end to end; and where each then starts, and the last ends."""
    edges = np.column_stack((starts, ends)).ravel()
    around = pa.Array.from_buffers(pa.large_binary(), len(edges) - 1, [None, *map(pa.py_buffer, (edges, data))])
    _, offsets, text = around.take(np.arange(0, len(edges), 2)).buffers()
    bounds = np.frombuffer(offsets, np.int64, len(starts) + 1)
    return memoryview(text)[: bounds[-1]], bounds


def line_ends(text: bytes | bytearray, most: int | None = None) -> Array:
    """The place after each newline, or after the first few."""
    newlines = np.frombuffer(text, np.uint8) == ord("\n")
    bits = np.packbits(newlines, bitorder="little")  # an eighth as much to search
    octets = (bits != 0).nonzero()[0][:most]
    below = bits.take(octets) - 1
    if (below & bits.take(octets)).any():  # two newlines among eight bytes
        return np.flatnonzero(newlines[: 8 * int(octets[-1]) + 8])[:most] + 1
    return np.asarray(8 * octets + np.bitwise_count(below) + 1)
