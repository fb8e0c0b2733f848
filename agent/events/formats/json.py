"""JSON Lines, and messages that each hold one JSON object."""

import re
from collections.abc import Collection, Iterator
from functools import partial
from itertools import pairwise
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from agent.columns import Array
from agent.events.even import Gathered
from agent.events.faults import BLANK, Fault, shown
from agent.events.formats.json_shape import Shape
from agent.events.formats.records import Records, column
from agent.events.paths import UNREADABLE
from agent.sources.source import MAX_RECORD_BYTES, TOO_LARGE, Chunk, Lines

_BYTE_ORDER_MARK = b"\xef\xbb\xbf"
_STRING_OR_NAN = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|NaN|-?Infinity')
_NOT_JSON = {b"NaN": b"null", b"Infinity": b'"Infinity"', b"-Infinity": b'"-Infinity"'}  # as Python writes them
_PIECE = 2000  # records at a time, so that their objects are still in the CPU's cache when they become columns


class Json:
    def __init__(self, paths: Collection[str] | None) -> None:
        self._paths, self._shape = paths or (), None if paths is None else Shape(paths)
        self._decoder: Any = self._shape.decoder if self._shape else msgspec.json.Decoder(dict)

    @property
    def _expecting(self) -> Any:
        return self._shape.expecting if self._shape else self._decoder

    def read(self, chunk: Chunk) -> Records:
        records = Records(0, documents=None if self._shape else [])
        gathered: dict[str, Gathered] = {}
        for piece in (self._messages if isinstance(chunk.data, list) else self._lines)(chunk.data, records):
            if records.documents is not None:
                records.documents += piece
            for path in self._paths:
                if self._shape and (values := column(partial(self._shape.values, piece), path)):
                    if path not in gathered:
                        gathered[path] = Gathered(gaps=records.count)
                    gathered[path].add(values)
            records.count += len(piece)
            piece.clear()  # so that the next piece reuses its memory
        for path in self._paths:
            records.columns[path] = gathered[path].column() if path in gathered else pa.nulls(records.count)
        return records

    def _lines(self, lines: Lines, records: Records) -> Iterator[list[Any]]:
        braced = _braced(np.frombuffer(lines.text, np.uint8), lines.ends)
        for start, end in pairwise([0, *lines.ends[_PIECE - 1 : -1 : _PIECE].tolist(), len(lines.text)]):
            text, expected = memoryview(lines.text)[start:end], braced[records.count : records.count + _PIECE]
            try:
                piece = self._expecting.decode_lines(text) if expected.all() else []
            except UNREADABLE:
                piece = []
            yield piece if len(piece) == len(expected) else self._one_by_one(bytes(text[:-1]).split(b"\n"), records)

    def _messages(self, messages: list[Any], records: Records) -> Iterator[list[Any]]:
        for start in range(0, len(messages), _PIECE):
            values = messages[start : start + _PIECE]
            try:
                piece = list(map(self._expecting.decode, values)) if max(map(len, values)) <= MAX_RECORD_BYTES else []
            except (*UNREADABLE, TypeError):
                piece = []
            yield piece or self._one_by_one(values, records)

    def _one_by_one(self, lines: list[Any], records: Records) -> list[Any]:
        piece = []
        for index, line in enumerate(lines, records.count):
            record = self._shape.empty if self._shape else {}
            if line is None:
                pass  # a tombstone, which the decoder deals with
            elif len(line) > MAX_RECORD_BYTES:
                records.faults.append(Fault(index, "too_large", TOO_LARGE))
            elif not (line := line.removeprefix(_BYTE_ORDER_MARK)).strip(b" \t\r\x1a"):
                records.faults.append(Fault(index, BLANK))
            else:
                try:
                    record = self._decode(line)
                except UNREADABLE as error:
                    records.faults.append(Fault(index, "malformed", _explain(line, error)))
            piece.append(record)
        if self._shape:
            self._shape.learn(piece)
        return piece

    def _decode(self, line: bytes) -> Any:
        if line[:1] == b"\0" and line[5:6] == b"{":  # Confluent's JSON Schema serializer puts a schema id first
            line = line[5:]
        if b"NaN" in line or b"Infinity" in line:
            line = _STRING_OR_NAN.sub(lambda found: _NOT_JSON.get(found[0], found[0]), line)
        return self._decoder.decode(line)


def _braced(octets: Array, ends: Array) -> Array:
    """Lines of a fitting size from { to }. No object can span two such lines, so counting objects checks the rest."""
    starts, last = np.append(0, ends[:-1]), octets.take(ends - 2, mode="clip")
    if (returns := last == ord("\r")).any():
        last = octets.take(ends - 2 - returns, mode="clip")
    return np.asarray((octets.take(starts) == ord("{")) & (last == ord("}")) & (ends - starts <= MAX_RECORD_BYTES))


def _explain(line: bytes, error: Exception) -> str:
    if line.startswith(b"\0"):
        return "this is not JSON, and looks like Avro or Protobuf. Set `format`"
    if re.match(rb'\s++"', line) or re.fullmatch(
        rb"\s*+(\[\s*(\{.*)?|\{\s*|\{.*\},\s*|\},?\s*|\]\s*)", line, re.DOTALL
    ):
        return "this looks like a JSON array or indented JSON. Write one object on each line, as `jq -c '.[]'` does"
    cause = "it is not UTF-8" if isinstance(error, UnicodeError) else str(error)
    found = shown(line[:100].decode(errors="replace"))
    return f"each record must be one JSON object on one line, but found {found}: {cause}"
