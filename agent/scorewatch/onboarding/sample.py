"""The first records of a stream, before anything is made of them."""

import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing
from functools import cache
from itertools import repeat
from typing import Any

from scorewatch.config.stream import StreamConfig
from scorewatch.errors import Unavailable, UserError
from scorewatch.events.mapping import reader_for
from scorewatch.events.values import text_of
from scorewatch.runtime.sources import Sources
from scorewatch.sources.files import Files
from scorewatch.sources.source import Chunk, Poll, Selection, Selective, Source

PATIENCE_SECONDS = 12  # with a source that gives nothing
_MAX_CELLS = 3_000_000
_MAX_TABLE_BYTES = 8 << 20  # of a chunk of Parquet, whose rows may hold thousands of numbers


def open_stream(sources: Sources | None, stream: StreamConfig, start: int | None = None) -> Source:
    """Files are taken to be complete, so that one that cannot be read is an error."""
    if stream.http:
        raise UserError("Events from HTTP cannot be sampled. Post some: the answer names each one that is rejected.")
    return sources.open(stream, {}, start) if sources and not stream.files else Files(stream, {}, follow=False)


class Start:
    """About the first `most` records of a source. A busy stream would otherwise leave no room for late labels."""

    def __init__(self, source: Source, most: int) -> None:
        self._source = source
        self._left = most
        self._partitions = list[str]()

    @property
    def cut(self) -> bool:
        return self._left <= 0

    def poll(self, paused: Collection[str]) -> Poll:
        if self.cut:
            return Poll(lag=dict.fromkeys(self._partitions, 0))
        poll = self._source.poll(paused)
        self._partitions = list(poll.lag)
        self._left -= sum(len(c.data) for c in poll.chunks)
        return poll

    def select(self, wanted: Selection) -> None:
        if isinstance(self._source, Selective):
            self._source.select(wanted)

    def close(self) -> None:
        self._source.close()


def chunks(sources: Sources | None, stream: StreamConfig, wanted: Selection | None = None) -> Iterator[Chunk]:
    deadline = time.monotonic() + PATIENCE_SECONDS
    trouble = None
    with closing(open_stream(sources, stream)) as source:
        if wanted and isinstance(source, Selective):
            source.select(wanted)
        while time.monotonic() < deadline:
            try:
                poll = source.poll(())
                trouble = None
            except Unavailable as cause:
                trouble = str(cause)
                time.sleep(0.1)
                continue
            if poll.problems:
                raise UserError(poll.problems[0])
            yield from (chunk for chunk in poll.chunks if len(chunk.data))
            if poll.chunks or stream.files:
                deadline = time.monotonic() + PATIENCE_SECONDS
            if not any(poll.lag.values()):
                return
            time.sleep(0 if poll.chunks else 0.02)
    if trouble:
        raise UserError(trouble)


def _beside(chunk: Chunk) -> Iterable[dict[str, Any]]:
    """What Kafka holds besides each value, under the paths that a config has for it."""
    if not chunk.envelopes:
        return repeat({})
    return (
        {"$key": text_of(each.key), "$timestamp": at}
        | {f"$headers.{name.lower()}": text_of(value) for name, value in each.headers}
        for each, at in zip(chunk.envelopes(), chunk.timestamps(), strict=True)
    )


def documents(sources: Sources, stream: StreamConfig, most: int) -> tuple[list[dict[str, Any]], bool]:
    """Also says whether numbers are written with a decimal comma."""
    found: list[dict[str, Any]] = []
    decimal_comma = False
    fault = ""
    reader = cache(lambda kind: reader_for(kind, None, (), stream, sources.registry))
    for chunk in chunks(sources, stream):
        if chunk.format == "parquet" and chunk.data.nbytes > _MAX_TABLE_BYTES:
            chunk.data = chunk.data[: len(chunk.data) * _MAX_TABLE_BYTES // chunk.data.nbytes + 1]
            most = min(most, len(found) + len(chunk.data))
        try:
            records = reader(chunk.format).read(chunk)
        except Unavailable as cause:
            raise UserError(str(cause)) from None
        faulty = {each.record for each in records.faults}
        for index, (document, beside) in enumerate(zip(records.documents or (), _beside(chunk), strict=False)):
            if document and index not in faulty:
                found.append({**chunk.constants, **document, **beside})
        fault = fault or next((f" At {chunk.place(f.record)}: {f.detail}." for f in records.faults if f.detail), "")
        decimal_comma |= records.decimal_comma
        most = min(most, _MAX_CELLS // len(found[0])) if found else most
        if len(found) >= most:
            break
    if not found:
        raise UserError(f"There are no records to learn from in {stream.place}.{fault}")
    return found[:most], decimal_comma
