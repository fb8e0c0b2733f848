"""Tells which files are copies of one another, in whole or in part, whatever their names and compression."""

import re
import zlib
from collections import defaultdict
from enum import Enum, auto
from itertools import islice, zip_longest
from typing import Generic, TypeVar

from scorewatch.sources.content import Content
from scorewatch.sources.names import is_rotation, uncompressed
from scorewatch.time import FOREVER

T = TypeVar("T")
Marks = tuple[int, ...]
_RECORD_END = re.compile(rb"[\n}]")
_MARKED_ENDS = (1, 2, 4, 8, 16, 32, 64)
# Two files whose start packs into less may be alike by chance, as tables of a few 0s and 1s are.
_DISTINCTIVE_BYTES = 100
_LOOKED_AT_BYTES = 4096


class Likeness(Enum):
    """Of one content to another."""

    OTHER = auto()
    WITHIN = auto()  # the same, or only its start
    LONGER = auto()  # the same, and then more


def marks_of(head: bytes) -> Marks:
    """Checksums of ever longer starts of a text. Those of a part of it are the first few of its own."""
    ends = [found.end() for found in islice(_RECORD_END.finditer(head), _MARKED_ENDS[-1])]
    return tuple(zlib.crc32(head[: ends[count - 1]]) for count in _MARKED_ENDS if count <= len(ends))


def is_distinctive(start: bytes | bytearray) -> bool:
    return len(zlib.compress(start[:_LOOKED_AT_BYTES], 1)) >= _DISTINCTIVE_BYTES


def named_alike(path: str, other: str) -> bool:
    return uncompressed(path) == uncompressed(other) or is_rotation(path, other) or is_rotation(other, path)


def likeness(content: Content, other: Content) -> Likeness:
    for own, others in zip_longest(content.blocks(0, FOREVER), other.blocks(0, FOREVER), fillvalue=bytearray()):
        if own != others:
            return (
                Likeness.WITHIN
                if others.startswith(own)
                else Likeness.LONGER
                if own.startswith(others)
                else Likeness.OTHER
            )
    return Likeness.WITHIN


class MarkIndex(Generic[T]):
    """Finds those among thousands of things whose content may be a part of some other, or hold it."""

    def __init__(self) -> None:
        self._marks: dict[T, Marks] = {}
        self._with: dict[Marks, dict[T, None]] = defaultdict(dict)
        self._beyond: dict[Marks, dict[T, None]] = defaultdict(dict)  # by each shorter start of their marks

    def set(self, thing: T, marks: Marks) -> None:
        """Without marks, it is left out."""
        old = self._marks.get(thing, ())
        if marks == old:
            return
        for index, key in self._places(old):
            del index[key][thing]
            if not index[key]:
                del index[key]
        self._marks.pop(thing, None)
        for index, key in self._places(marks):
            index[key][thing] = None
            self._marks[thing] = marks

    def _places(self, marks: Marks) -> list[tuple[dict[Marks, dict[T, None]], Marks]]:
        return [(self._with if end == len(marks) else self._beyond, marks[:end]) for end in range(1, len(marks) + 1)]

    def alike(self, marks: Marks) -> list[T]:
        """Those that have most in common with these marks come first."""
        shorter = (thing for end in range(len(marks), 0, -1) for thing in self._with.get(marks[:end], ()))
        return [*self._beyond.get(marks, ()), *shorter]
