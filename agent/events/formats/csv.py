"""CSV as people save it: any usual delimiter, a title above the header, blank rows, decimal commas."""

import csv
import re
from collections import Counter
from collections.abc import Collection
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from agent.errors import UserError
from agent.events.faults import BLANK, Fault, shown
from agent.events.formats.records import Records
from agent.events.formats.table import heading, records_of
from agent.events.paths import steps
from agent.events.values import absent, listed
from agent.sources.source import Chunk

_TITLE_LINES = 50


class Header(NamedTuple):
    names: list[str]
    delimiter: str
    lines: int  # up to and including the header


@lru_cache(256)
def find_header(head: bytes, wanted: frozenset[str]) -> Header:
    """The line that names most of the wanted columns; with none wanted, the first that has most cells filled."""
    lines = head.decode(errors="replace").split("\n", _TITLE_LINES)[:_TITLE_LINES]
    best, header = (0, 0), None
    for number, line in enumerate(lines, 1):
        for delimiter in ",;\t|":
            try:
                cells = next(
                    csv.reader([line.lstrip("\ufeff").rstrip("\r")], delimiter=delimiter, skipinitialspace=True), []
                )
            except csv.Error:
                continue
            named = [
                heading(cell) for cell in cells if re.search(r"[^\W\d]", cell) and not re.search(r"\d[:,]\d", cell)
            ]
            score = len(wanted.intersection(named)), len(named) if header is None or not wanted else 0
            if score[0] > best[0] or (not wanted and score > best):
                best, header = score, Header([cell.strip() for cell in cells], delimiter, number)
    if header is None:
        fix = "Map the columns under `fields`, or let `scorewatch init` do it"
        raise UserError(
            f"no header names any of {', '.join(sorted(wanted))}; the first line is {shown(lines[0])}. {fix}."
        )
    for name, count in Counter(map(heading, header.names)).items():
        if count > 1 and name in wanted:
            raise UserError(f"{count} columns are named `{name}`. Rename all but one.")
    return header


class Csv:
    def __init__(self, paths: Collection[str] | None, mentioned: Collection[str]) -> None:
        self._paths = paths
        self._wanted = frozenset(heading(str(name)) for path in mentioned for name in (path, steps(path)[0]))

    def read(self, chunk: Chunk) -> Records:
        if not chunk.head.strip(b"\xef\xbb\xbf \r\n"):
            return Records(0, records_of(0, {}, self._paths).columns, [] if self._paths is None else None)
        header = find_header(chunk.head, self._wanted)
        data, skipped = chunk.data, header.lines if chunk.at_start else 0
        data = (*data.split(b"\n", skipped), b"")[min(skipped, data.count(b"\n", 0, 1 << 16) + 1)] if skipped else data
        faults = [Fault(index, BLANK) for index in range(skipped)]
        names = [str(index) for index in range(len(header.names))]
        used = [n for n in names if self._paths is None or heading(header.names[int(n)]) in self._wanted]
        unreadable: list[int] = []

        def reject(row: Any) -> str:
            index = skipped + row.number - 1
            unreadable.append(index)
            detail = f"the row has {row.actual_columns} cells and the header {row.expected_columns}: {shown(row.text)}"
            if "\n" in row.text:
                detail += f". An open quote took in the {row.text.count(chr(10))} lines after it"
            faults.append(Fault(index, "malformed" if row.text.strip(" \t\x1a" + header.delimiter) else BLANK, detail))
            return "skip"

        # Arrow hands bad rows over as text, so bytes that are not UTF-8 are marked first, and rejected where used.
        data = data if data.isascii() else data.decode(errors="replace").encode()
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data or b"\n"),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 2),
            pyarrow.csv.ParseOptions(
                header.delimiter, newlines_in_values=b'"' in data, ignore_empty_lines=False, invalid_row_handler=reject
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()), include_columns=used, check_utf8=False
            ),
        )
        count = skipped + len(table) + len(unreadable)
        read = np.ones(count, bool)
        read[:skipped] = read[unreadable] = False
        rows = pa.array(read.cumsum() - 1, mask=~read)
        columns = {header.names[int(name)]: table[name].combine_chunks() for name in used}
        columns = {
            name: pc.utf8_trim_whitespace(cells if read.all() else cells.take(rows)) for name, cells in columns.items()
        }
        faults += self._odd_rows(columns, read, "\ufffd".encode() in data)
        records = records_of(count, columns, self._paths)
        records.faults = faults
        records.decimal_comma = header.delimiter == ";" and any(
            re.search(rb"(^|;)[ \"]*-?[\d.]+,\d+[ \"%]*(;|\r?$)", part, re.MULTILINE) for part in (chunk.head, data)
        )
        return records

    def _odd_rows(self, columns: dict[str, Any], read: Any, garbled: bool) -> list[Fault]:
        """Rows that are empty, repeat the header as joined files do, or are not UTF-8."""
        blank = read & np.logical_and.reduce([absent(cells) for cells in columns.values()])
        repeated = read.copy()
        for name, cells in columns.items():
            if repeated.any():
                repeated &= pc.ends_with(cells, name).fill_null(False).to_numpy(zero_copy_only=False)
        faults = [Fault(index, BLANK) for index in (blank | repeated).nonzero()[0].tolist()]
        bad = {
            i: cell
            for cells in columns.values()
            if garbled
            for i, cell in enumerate(listed(cells))
            if "\ufffd" in (cell or "")
        }
        return faults + [
            Fault(i, "malformed", f"{shown(cell)} is not UTF-8. Save the file as UTF-8") for i, cell in bad.items()
        ]
