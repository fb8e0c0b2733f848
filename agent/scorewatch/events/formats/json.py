"""JSON Lines, and messages that each hold one JSON object."""

import re
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from scorewatch.columns import Array
from scorewatch.events import values as raw
from scorewatch.events.faults import BLANK, NOT_UTF8, Fault, excerpt
from scorewatch.events.feature_paths import FeaturePaths
from scorewatch.events.formats.json_shape import Piece, Shape
from scorewatch.events.formats.records import Records, column
from scorewatch.events.paths import UNREADABLE
from scorewatch.events.values import Values
from scorewatch.sources.packed import Packed
from scorewatch.sources.source import MAX_RECORD_BYTES, TOO_LARGE, Chunk

_BYTE_ORDER_MARK = b"\xef\xbb\xbf"
_UP_TO_NAN = re.compile(rb'((?:"(?:[^"\\]++|\\.)*+"?|[^"NI-]++|-(?!I))*+)(NaN|-?Infinity|.|$)')
_NOT_JSON = {b"NaN": b"null", b"Infinity": b'"Infinity"', b"-Infinity": b'"-Infinity"'}  # as Python writes them
_PIECE = 2000  # records at a time, so that their objects are still in the CPU's cache when they become columns
_WHOLE = msgspec.json.Decoder(dict)
_WHOLE_TOLERANT = msgspec.json.Decoder(dict, float_hook=float)


class Json:
    """Reads many records at a time, and a piece that holds a bad one, or a new key, record by record."""

    def __init__(self, paths: Collection[str] | None, features: FeaturePaths | None = None) -> None:
        self._own_paths = list(paths or ())
        self._paths = self._own_paths
        self._features = None if paths is None else features
        self._revision = -1  # of the features that the shape was made for
        self._shape = None if paths is None else Shape(paths)
        self._without_features = self._shape.decoder if self._shape else _WHOLE

    def read(self, chunk: Chunk) -> Records:
        records = Records(0, documents=None if self._shape else [])
        parts: dict[str, list[Values]] = {}
        for piece in self._pieces(chunk.data, records):
            if records.documents is not None:
                records.documents += piece
            if self._shape:
                self._add_columns(self._shape.piece(piece), len(piece), parts, records.count)
            records.count += len(piece)
            piece.clear()  # so that the next piece reuses its memory
        for path in self._paths:
            records.columns[path] = raw.chain(parts[path]) if path in parts else pa.nulls(records.count)
        return records

    def _add_columns(self, piece: Piece, size: int, parts: dict[str, list[Values]], earlier: int) -> None:
        for path in self._paths:
            if values := column(piece.at, path):
                if path not in parts:
                    parts[path] = [pa.nulls(earlier)] if earlier else []
                parts[path].append(raw.pack(values))
            elif path in parts:
                parts[path].append(pa.nulls(size))

    def _pieces(self, packed: Packed, records: Records) -> Iterator[list[Any]]:
        text = memoryview(packed.text)
        braced = _braced(np.frombuffer(packed.text, np.uint8), packed.bounds)
        for first in range(0, len(packed), _PIECE):
            end = min(first + _PIECE, len(packed))
            piece = self._at_once(text[packed.bounds[first] : packed.bounds[end]]) if braced[first:end].all() else []
            yield piece if len(piece) == end - first else self._one_by_one(packed.values(first, end), records)

    def _at_once(self, lines: memoryview) -> list[Any]:
        """Nothing if any record is bad or new."""
        if self._features and self._features.revision != self._revision:
            return []
        decoder: msgspec.json.Decoder[Any] = self._shape.expecting if self._shape else _WHOLE
        with suppress(*UNREADABLE):
            return decoder.decode_lines(lines)
        with suppress(*UNREADABLE):
            return decoder.decode_lines(_without_nan(bytes(lines)))
        return []

    def _one_by_one(self, lines: list[Any], records: Records) -> list[Any]:
        if self._features:
            self._find_features(self._features, lines)
        if not self._shape:
            return self._each(lines, _WHOLE, _WHOLE_TOLERANT, dict, records)
        shape = self._shape
        piece = self._each(lines, shape.decoder, shape.tolerant, lambda: shape.empty, records)
        shape.learn(piece)
        return piece

    def _find_features(self, features: FeaturePaths, lines: list[Any]) -> None:
        if features.searching:
            features.survey(self._each(lines, _WHOLE, _WHOLE_TOLERANT, dict, Records(0)))
        if features.revision != self._revision:
            self._revision = features.revision
            self._paths = list(dict.fromkeys([*self._own_paths, *features.paths]))
            (example,) = self._each(lines[:1], _WHOLE, _WHOLE_TOLERANT, dict, Records(0))
            self._shape = Shape(self._paths, features, example)

    def _each(
        self, lines: list[Any], decoder: Any, tolerant: Any, empty: Callable[[], Any], records: Records
    ) -> list[Any]:
        piece = []
        for index, line in enumerate(lines, records.count):
            record = empty()
            if line is None:
                pass  # a tombstone, which the decoder deals with
            elif len(line) > MAX_RECORD_BYTES:
                records.faults.append(Fault(index, "too_large", TOO_LARGE))
            elif not (line := line.removeprefix(_BYTE_ORDER_MARK)).strip(b" \t\r\x1a"):
                records.faults.append(Fault(index, BLANK))
            else:
                try:
                    record = self._decode(line, decoder, tolerant)
                except UNREADABLE as error:
                    records.faults.append(Fault(index, "malformed", _explain(line, error)))
            piece.append(record)
        return piece

    def _decode(self, line: bytes, decoder: Any, tolerant: Any) -> Any:
        if line[:1] == b"\0" and line[5:6] == b"{":  # Confluent's JSON Schema serializer puts a schema id first
            line = line[5:]
        elif line[:1] == b"\1" and line[17:18] == b"{":  # or a GUID
            line = line[17:]
        line = _without_nan(line)
        try:
            return decoder.decode(line)
        except UNREADABLE:
            self._without_features.decode(line)  # raises, unless the fault is in a feature
            return tolerant.decode(line.decode(errors="replace"))


def _without_nan(text: bytes) -> bytes:
    if b"NaN" not in text and b"Infinity" not in text:
        return text
    return _UP_TO_NAN.sub(lambda found: found[1] + _NOT_JSON.get(found[2], found[2]), text)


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
    cause = f"it {NOT_UTF8}" if isinstance(error, UnicodeError) or "UTF-8" in str(error) else str(error)
    found = excerpt(line.decode(errors="replace"))
    return f"each record must be one JSON object on one line, but found {found}: {cause}"
