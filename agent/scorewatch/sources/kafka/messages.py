"""What a fetch gives of one partition, and where the next one starts."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from scorewatch.sources.packed import Packed
from scorewatch.sources.source import Envelope

MAX_MESSAGES = 50_000
NO_EPOCH = -1


class Position(NamedTuple):
    """The next offset to read, and the epoch of the leader that wrote what was read last."""

    offset: int
    epoch: int = NO_EPOCH


class Messages(NamedTuple):
    """Consecutive messages of one partition. All but the values are taken out only when asked for."""

    values: Packed
    offset: Callable[[int], int]
    timestamps: Callable[[], list[int]]
    envelopes: Callable[[], Sequence[Envelope]]
