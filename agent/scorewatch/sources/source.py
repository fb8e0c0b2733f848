"""What every source offers: partitions that are read a chunk at a time, and cursors to resume from."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol, runtime_checkable

from scorewatch.config.stream import Format

Cursor = dict[str, Any]  # plain values, saved in the checkpoint
Selection = Callable[[tuple[str, ...], bool], bool]  # of the keys that lead to a column, and whether it holds lists
MAX_RECORD_BYTES = 1 << 20
TOO_LARGE = f"a record is over {MAX_RECORD_BYTES:,} bytes"


class Envelope(NamedTuple):
    """What Kafka holds beside a record's value."""

    key: bytes | None
    headers: Sequence[tuple[str, bytes | None]]


@dataclass
class Chunk:
    """Consecutive records of one partition."""

    partition: str
    format: Format
    data: Any  # `Packed` lines or message values, or an Arrow table
    place: Callable[[int], str]  # where the record with this index is, in the user's terms
    cursor: Callable[[int | None], Cursor]  # where to resume before the record with this index, or after all
    timestamps: Callable[[], list[int]]  # of each message in milliseconds, or one for the whole chunk
    envelopes: Callable[[], Sequence[Envelope]] | None = None
    skip: int = 0  # records at its start that were taken before a restart
    head: bytes = b""  # the start of the file, for its header
    first_line: int = 0  # the lines or rows of the file before this chunk
    file: str = ""  # its name, or the like for any other source that is not a topic
    position: Callable[[int], str] | None = None  # like `place`, where that may change as a file is renamed
    constants: Mapping[str, str | None] = field(default_factory=dict)  # columns that its folders' names give
    revision: int = 0  # higher for records that replace earlier ones, as those of a rewritten file do


class Loss(NamedTuple):
    """Records that the source no longer has. A count of 0 means that the retained history starts here."""

    partition: str
    records: int | None  # None when the topic was replaced


@dataclass
class Poll:
    """What one call of a source gives."""

    chunks: list[Chunk] = field(default_factory=list)
    lag: dict[str, int] = field(default_factory=dict)  # for every partition, what is left: records, or bytes of a file
    withheld: dict[str, int] = field(default_factory=dict)  # records beyond the lag, behind an open transaction
    losses: list[Loss] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


@runtime_checkable
class Spool(Protocol):
    """A source that keeps records itself, until it is told that a checkpoint has passed them."""

    def release(self, saved: dict[str, Cursor]) -> None: ...


@runtime_checkable
class Selective(Protocol):
    """A source that need not read the columns that nobody uses."""

    def select(self, wanted: Selection) -> None: ...


class Source(Protocol):
    def poll(self, paused: Collection[str]) -> Poll:
        """Read on from the partitions that are not paused, without waiting. May raise `Unavailable`."""

    def close(self) -> None: ...
