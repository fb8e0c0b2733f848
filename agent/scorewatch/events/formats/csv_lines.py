"""Mends CSV so that each line is one row to a parser, and a stray quote spoils no line but its own."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scorewatch.events.faults import Fault, excerpt
from scorewatch.sources.packed import line_ends
from scorewatch.sources.source import MAX_RECORD_BYTES, TOO_LARGE

_MAX_LINES_IN_ROW = 1000


def one_row_a_line(data: bytes, delimiter: str) -> tuple[bytes, list[Fault]]:
    """Faulty lines are emptied, and a row of several lines is followed by as many empty ones."""
    if b"\r" in data:
        data = re.sub(rb"(?<!\r)\r++\n", b"\n", data) if b"\r\r" in data else data.replace(b"\r\n", b"\n")
    lengths = np.diff(line_ends(data), prepend=0) - 1
    odd = lengths > MAX_RECORD_BYTES
    if not odd.any() and b'"' not in data and b"\r" not in data:
        return data, []
    lines = data.split(b"\n")[:-1]
    mark = rf"\x{ord(delimiter):02x}"
    cell = rf'("([^"\r]|"")*"|[^"\r{mark}]*)'
    plain = pc.match_substring_regex(pa.array(lines, pa.binary()), f"^{cell}({mark}{cell})*$")
    odd |= ~plain.to_numpy(zero_copy_only=False)
    faults = []
    done = 0
    # A cell in quotes, perhaps padded; or one that does not start with a quote, and may hold some.
    loose = re.compile(rf'(?: *+("(?:[^"]++|"")*+") *+|(?! *+")([^\r\n{mark}]*+))([\n{mark}])'.encode())
    starts = np.cumsum(lengths + 1) - lengths - 1
    for index in odd.nonzero()[0].tolist():
        if index < done:
            continue
        row = _with_backslashes(loose, lines[index]) or _row(loose, data, int(starts[index]))
        if lengths[index] > MAX_RECORD_BYTES:
            faults.append(Fault(index, "too_large", TOO_LARGE))
        elif row is None or row.count(b"\n") >= _MAX_LINES_IN_ROW:
            text = excerpt(lines[index].decode(errors="replace"))
            faults.append(Fault(index, "malformed", f"a quote is not closed, or a line ending is broken: {text}"))
        else:
            done = index + row.count(b"\n") + 1
            lines[index:done] = [row, *[b""] * (done - index - 1)]
            continue
        lines[index] = b""
    return b"\n".join(lines) + b"\n", faults


def _with_backslashes(cell: re.Pattern[bytes], line: bytes) -> bytes | None:
    """Spark and MySQL write a quote inside a cell as \\", where others double it."""
    if b'\\"' not in line:
        return None
    doubled = re.sub(rb'\\(["\\])', lambda found: b'""' if found[1] == b'"' else found[1], line)
    return _row(cell, doubled + b"\n", 0)


def _row(cell: re.Pattern[bytes], data: bytes, start: int) -> bytes | None:
    """The row that starts here, with every cell in quotes."""
    parts = []
    end = start + MAX_RECORD_BYTES + 1
    while found := cell.match(data, start, end):
        parts.append(found[1] or b'"' + found[2].replace(b'"', b'""') + b'"')
        if found[3] == b"\n":
            return b"".join(parts)
        parts.append(found[3])
        start = found.end()
    return None
