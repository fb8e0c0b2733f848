"""JSON Lines, and messages that each hold one JSON object."""

import re
from collections.abc import Collection, Iterator
from functools import partial
from itertools import pairwise
from typing import Any

import msgspec
import numpy as np

from agent.columns import Array
from agent.events.faults import BLANK, Fault, shown
from agent.events.formats.records import Records, column
from agent.events.paths import UNREADABLE, steps
from agent.events.values import Values, chain, pack
from agent.sources.source import MAX_RECORD_BYTES, TOO_LARGE, Chunk

_BYTE_ORDER_MARK = b"\xef\xbb\xbf"
_STRING_OR_NAN = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|NaN|-?Infinity')
_NOT_JSON = {b"NaN": b"null", b"Infinity": b'"Infinity"', b"-Infinity": b'"-Infinity"'}  # as Python writes them
_PIECE = 2000  # records at a time, so that their objects are still in the CPU's cache when they become columns


class Json:
    def __init__(self, paths: Collection[str] | None) -> None:
        self._paths = paths
        keys = dict.fromkeys(key for path in paths or () for key in (str(steps(path)[0]), path))
        # A struct skips every key that is not asked for. Its own names are numbered, as keys may be any text.
        names = {f"f{number}": key for number, key in enumerate(keys) if not re.search(r'["\\\0-\x1f]', key)}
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
                values.append(pack(column(partial(self._values, piece), path)))
        records.columns = {path: chain(values) for path, values in parts.items()}
        return records

    def _values(self, piece: list[Any], key: str) -> list[Any]:
        return self._getters[key](piece) if key in self._getters else [None] * len(piece)

    def _lines(self, data: bytes, records: Records) -> Iterator[list[Any]]:
        data = data if data.endswith(b"\n") else data + b"\n"
        octets = np.frombuffer(data, np.uint8)
        ends = (octets == 10).nonzero()[0] + 1
        braced = _braced(octets, ends)
        bounds = [0, *ends[_PIECE - 1 : -1 : _PIECE].tolist(), len(data)]
        for start, end in pairwise(bounds):
            lines = braced[records.count : records.count + _PIECE]
            try:
                piece = self._decoder.decode_lines(memoryview(data)[start:end]) if lines.all() else []
            except UNREADABLE:
                piece = []
            if len(piece) != len(lines):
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
                records.faults.append(Fault(index, "too_large", TOO_LARGE))
            elif not (line := line.removeprefix(_BYTE_ORDER_MARK)).strip(b" \t\r\x1a"):
                records.faults.append(Fault(index, BLANK))
            else:
                try:
                    record = self._decode(line)
                except UNREADABLE as error:
                    records.faults.append(Fault(index, "malformed", _explain(line, error)))
            piece.append(record)
        return piece

    def _decode(self, line: bytes) -> Any:
        if line[:1] == b"\0" and line[5:6] == b"{":  # Confluent's JSON Schema serializer puts a schema id first
            line = line[5:]
        if b"NaN" in line or b"Infinity" in line:
            line = _STRING_OR_NAN.sub(lambda found: _NOT_JSON.get(found[0], found[0]), line)
        return self._decoder.decode(line)


def _braced(octets: Array, ends: Array) -> Array:
    """Lines of a fitting size from { to }. No object can span two such lines, so counting objects checks the rest."""
    starts = np.append(0, ends[:-1])
    last = np.maximum(ends - 2, 0)
    last -= octets[last] == ord("\r")
    return np.asarray((octets[starts] == ord("{")) & (octets[last] == ord("}")) & (ends - starts <= MAX_RECORD_BYTES))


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
