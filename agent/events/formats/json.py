"""JSON Lines, and messages that each hold one JSON object."""

from collections.abc import Collection, Iterator
from itertools import pairwise
from typing import Any

import msgspec
import numpy as np

from agent.events.faults import BLANK, Fault, shown
from agent.events.formats.records import Records, column
from agent.events.paths import UNREADABLE, steps
from agent.events.values import Values, chain
from agent.sources.source import MAX_RECORD_BYTES, Chunk

_BYTE_ORDER_MARK = b"\xef\xbb\xbf"
_PIECE = 1000  # records at a time, so that their objects are still in the CPU's cache when they become columns


class Json:
    def __init__(self, paths: Collection[str] | None) -> None:
        self._paths = paths
        keys = sorted({key for path in paths or () for key in (path, str(steps(path)[0]))})
        # A struct skips every key that is not asked for. Its own names are numbered, as keys may be any text.
        names = {f"f{number}": key for number, key in enumerate(keys) if not set(key) & set('"\\')}
        struct = msgspec.defstruct("Record", [(name, Any, None) for name in names], rename=names, gc=False)
        self._decoder: Any = msgspec.json.Decoder(dict if paths is None else struct)
        self._empty: Any = {} if paths is None else struct()
        self._getters = {key: eval(f"lambda records: [r.{name} for r in records]") for name, key in names.items()}

    def read(self, chunk: Chunk) -> Records:
        records = Records(0, documents=[] if self._paths is None else None)
        parts: dict[str, list[Values]] = {path: [] for path in self._paths or ()}
        for piece in (self._lines if isinstance(chunk.data, bytes) else self._messages)(chunk.data, records):
            records.count += len(piece)
            if records.documents is not None:
                records.documents += piece
            for path, values in parts.items():
                nested = self._values(str(steps(path)[0]), piece) if len(steps(path)) > 1 else []
                values.append(column(self._values(path, piece), nested, path))
        records.columns = {path: chain(values) for path, values in parts.items()}
        return records

    def _values(self, key: str, piece: list[Any]) -> list[Any]:
        return self._getters[key](piece) if key in self._getters else [None] * len(piece)

    def _lines(self, data: bytes, records: Records) -> Iterator[list[Any]]:
        data = data if data.endswith(b"\n") else data + b"\n"
        ends = (np.frombuffer(data, np.uint8) == 10).nonzero()[0] + 1
        bounds = [0, *ends[_PIECE - 1 : -1 : _PIECE].tolist(), len(data)]
        for start, end in pairwise(bounds):
            try:
                piece = self._decoder.decode_lines(memoryview(data)[start:end])
            except UNREADABLE:
                piece = []
            # Any other count means a blank line, or objects that do not sit one on each line.
            if len(piece) != min(_PIECE, len(ends) - records.count) or end - start > MAX_RECORD_BYTES:
                piece = self._one_by_one(data[start : end - 1].split(b"\n"), records)
            yield piece

    def _messages(self, messages: list[Any], records: Records) -> Iterator[list[Any]]:
        for start in range(0, len(messages), _PIECE):
            values = messages[start : start + _PIECE]
            try:
                piece = list(map(self._decoder.decode, values)) if max(map(len, values)) <= MAX_RECORD_BYTES else []
            except (*UNREADABLE, TypeError):
                piece = []
            yield piece or self._one_by_one(values, records)

    def _one_by_one(self, lines: list[Any], records: Records) -> list[Any]:
        piece = []
        for index, line in enumerate(lines, records.count):
            record = self._empty
            if line is None:
                pass  # a tombstone, which the decoder deals with
            elif len(line) > MAX_RECORD_BYTES:
                records.faults.append(Fault(index, "too_large", f"a record is over {MAX_RECORD_BYTES:,} bytes"))
            elif not (line := line.removeprefix(_BYTE_ORDER_MARK)).strip(b" \t\r\x1a"):
                records.faults.append(Fault(index, BLANK))
            else:
                try:
                    record = self._decoder.decode(line)
                except UNREADABLE as error:
                    records.faults.append(Fault(index, "malformed", _explain(line, error)))
            piece.append(record)
        return piece


def _explain(line: bytes, error: Exception) -> str:
    if line.startswith(b"\0"):
        return "this is not JSON, and looks like Avro or Protobuf. Set `format`"
    cause = "it is not UTF-8" if isinstance(error, UnicodeError) else str(error)
    return f"each record must be one JSON object on one line, but found {shown(line.decode(errors='replace'))}: {cause}"
