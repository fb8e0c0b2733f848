"""JSON Lines, and messages that each hold one JSON object."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from scorewatch.columns import Array
from scorewatch.events import values as raw
from scorewatch.events.faults import BLANK, Fault, shown
from scorewatch.events.formats.json_shape import Shape
from scorewatch.events.formats.records import Records, column
from scorewatch.events.paths import UNREADABLE
from scorewatch.events.values import Values
from scorewatch.sources.packed import Packed
from scorewatch.sources.source import MAX_RECORD_BYTES, TOO_LARGE, Chunk

_BYTE_ORDER_MARK = b"\xef\xbb\xbf"
_STRING_OR_NAN = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|NaN|-?Infinity')
_NOT_JSON = {b"NaN": b"null", b"Infinity": b'"Infinity"', b"-Infinity": b'"-Infinity"'}  # as Python writes them
_PIECE = 2000  # records at a time, so that their objects are still in the CPU's cache when they become columns


class Json:
    """Reads many records at a time, and a piece that holds a bad one record by record."""

    def __init__(self, paths: Collection[str] | None) -> None:
        self._paths = paths or ()
        self._shape = None if paths is None else Shape(paths)
        self._decoder: Any = self._shape.decoder if self._shape else msgspec.json.Decoder(dict)

    @property
    def _expecting(self) -> Any:
        return self._shape.expecting if self._shape else self._decoder

    def read(self, chunk: Chunk) -> Records:
        records = Records(0, documents=None if self._shape else [])
        parts: dict[str, list[Values]] = {}
        for piece in self._pieces(chunk.data, records):
            if records.documents is not None:
                records.documents += piece
            for path in self._paths:
                if self._shape and (values := column(partial(self._shape.values, piece), path)):
                    parts.setdefault(path, [pa.nulls(records.count)]).append(raw.pack(values))
            records.count += len(piece)
            piece.clear()  # so that the next piece reuses its memory
        for path in self._paths:
            records.columns[path] = raw.chain(parts[path]) if path in parts else pa.nulls(records.count)
        return records

    def _pieces(self, packed: Packed, records: Records) -> Iterator[list[Any]]:
        text = memoryview(packed.text)
        braced = _braced(np.frombuffer(packed.text, np.uint8), packed.bounds)
        for first in range(0, len(packed), _PIECE):
            end = min(first + _PIECE, len(packed))
            piece = []
            if braced[first:end].all():
                with suppress(*UNREADABLE):
                    piece = self._expecting.decode_lines(text[packed.bounds[first] : packed.bounds[end]])
            yield piece if len(piece) == end - first else self._one_by_one(packed.values(first, end), records)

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


def _braced(octets: Array, bounds: Array) -> Array:
    """Records of a fitting size from { to }. No object can span two of them, so counting objects checks the rest."""
    starts = bounds[:-1]
    ends = bounds[1:]
    last = octets.take(ends - 2, mode="clip")
    if (padded := (last == ord("\r")) | (last == ord("\n"))).any():
        last = octets.take(ends - 2 - padded, mode="clip")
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
