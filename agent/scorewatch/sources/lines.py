"""Where the records of a text file end, and whether one that has no newline after it may be whole."""

import re

import msgspec
import numpy as np

from scorewatch.columns import Array
from scorewatch.errors import UserError

_MAX_ROW_SEARCH_BYTES = 1 << 16
# Up to a newline, or to a brace that another object follows at once. Inside an object, no `{` comes after a `}`.
_JOINED_RECORD = re.compile(rb'(?:"(?:[^"\\\n]++|\\.)*+"?|[^"}\n]++|\}(?![ \t]*+\{))*+([}\n]|\Z)')
_OPEN_ROW = re.compile(rb'(?:(?: *+"(?:[^"]++|"")*+" *+|[^",;\t|\n]*+)[,;\t|])*+ *+"(?:[^"]++|"")*+')
_JOIN = re.compile(rb"\}[ \t]*+\{")
# What a data frame's `to_json` writes unless told otherwise: by column, by index, split, or with a schema.
_DATA_FRAME = re.compile(
    rb'\{"[^"]*":\{"(\d+)":[^{}]*+(\},"[^"]*":\{"\1":[^{}]*+)*+(\}\}\s*)?$'
    rb'|\{"\d+":\{"[^{}]*+\},"\d+":\{"'
    rb'|\{"columns":\[[^]]*+\],"(index|data)":\['
    rb'|\{"schema":\{"fields":\[.*"pandas_version"'
)


def has_joined_objects(head: bytes) -> bool:
    """As a delivery stream writes JSON: `{...}{...}`."""
    return bool(_JOIN.search(head)) and any(found[1] == b"}" for found in _JOINED_RECORD.finditer(head))


def object_ends(data: bytearray) -> Array:
    return np.array([found.end() for found in _JOINED_RECORD.finditer(data) if found[1]], np.int64)


def next_end(data: bytearray, joined: bool) -> int:
    """From the middle of a record. 0 if it does not end here."""
    found = re.search(rb"\n|\}(?=[ \t]*+\{\")" if joined else rb"\n", data)
    return found.end() if found else 0


def last_row_end(data: bytearray, last: int) -> int:
    """The last end of a line of CSV up to here that is not inside a cell. A quote that opens none is a stray."""
    end = last
    quotes = data.count(b'"', 0, end) if b'"' in data else 0
    while quotes % 2 and last - end < _MAX_ROW_SEARCH_BYTES:
        earlier = data.rfind(b"\n", 0, end - 1) + 1
        quotes -= data.count(b'"', earlier, end)
        end = earlier
    return end if not quotes % 2 and _OPEN_ROW.fullmatch(data[end:last]) else last


def is_whole_object(text: bytearray) -> bool:
    try:
        msgspec.json.decode(text, type=msgspec.Raw)
    except (ValueError, RecursionError):
        return False
    return text.rstrip().endswith(b"}")


def refuse_other_kinds(path: str, head: bytes, one_row_a_record: bool) -> None:
    if head.startswith((b"\xff\xfe", b"\xfe\xff")) or head[:4].count(0) == 2:
        raise UserError(f"{path} is not UTF-8 text; it looks like UTF-16. Set `encoding: utf-16`, or save it as UTF-8.")
    for start, suffix in (b"\x1f\x8b", ".gz"), (b"\x28\xb5\x2f\xfd", ".zst"), (b"\xfd7zXZ", ".xz"), (b"BZh9", ".bz2"):
        if head.startswith(start):
            raise UserError(f"{path} is compressed. Give it a name that ends in {suffix}.")
    if head.startswith(b"PAR1"):
        raise UserError(f"{path} is Parquet. Set `format: parquet`.")
    if b"\n" not in head and head.rstrip().count(b"\r"):
        raise UserError(f"{path} ends its lines with a bare carriage return. Save it with LF or CRLF.")
    if one_row_a_record and b"\n" not in head.rstrip() and _DATA_FRAME.match(head.replace(b" ", b"")):
        fix = 'Write one record a line, with `to_json(orient="records", lines=True)`'
        raise UserError(f"{path} holds a whole data frame as one object. {fix}.")
