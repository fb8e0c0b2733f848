"""CSV as people save it: any usual delimiter, a title above the header, blank rows, decimal commas."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from scorewatch.columns import Array
from scorewatch.events.faults import BLANK, NOT_UTF8, Fault, excerpt, shown
from scorewatch.events.feature_paths import FeaturePaths
from scorewatch.events.formats.csv_header import Header, find_header
from scorewatch.events.formats.csv_lines import one_row_a_line
from scorewatch.events.formats.records import Records
from scorewatch.events.formats.table import records_of
from scorewatch.events.paths import heading, top_headings
from scorewatch.events.values import absent
from scorewatch.sources.source import Chunk

_REPLACEMENT = "\ufffd"


class Csv:
    """Reads chunks of a CSV file. Every cell is text until a field gives it a type."""

    def __init__(
        self, paths: Collection[str] | None, mentioned: Collection[str], features: FeaturePaths | None = None
    ) -> None:
        self._paths = paths
        self._wanted = top_headings(mentioned)
        self._features = features

    def read(self, chunk: Chunk) -> Records:
        """Every line is a record, so that a record's index gives its line."""
        if not chunk.head.strip(b"\xef\xbb\xbf \r\n"):
            return records_of(0, {}, self._paths)
        header = find_header(chunk.head, self._wanted, must_match=self._paths is not None)
        data: bytes = chunk.data.text
        if not (plain := data.isascii()):  # what is not UTF-8 is marked here, and rejected only in a column in use
            data = data.decode(errors="replace").replace("\ufeff", "").encode()
        if (above := header.lines - chunk.first_line) > 0:
            *skipped, rest = data.split(b"\n", above)
            data = b"\n" * len(skipped) + rest
        data, faults = one_row_a_line(data, header.delimiter)
        count, columns, misfits = self._parse(data, header)
        faults += misfits
        fields = {name: cells for name, cells in columns.items() if self._is_field(name)}
        if not plain and _REPLACEMENT.encode() in data:
            faults += _garbled(fields)
        faults += [Fault(index, BLANK) for index in _empty(fields, count).nonzero()[0].tolist()]
        records = records_of(count, columns, self._paths, self._features)
        records.faults = list({fault.record: fault for fault in reversed(faults)}.values())  # the first reason stands
        records.decimal_comma = header.decimal_comma
        return records

    def _is_field(self, name: str) -> bool:
        return self._paths is None or heading(name) in self._wanted

    def _parse(self, data: bytes, header: Header) -> tuple[int, dict[str, Any], list[Fault]]:
        """The number of rows, the columns that are used, and the rows with too few or too many cells."""
        names = {str(index): name for index, name in enumerate(header.names)}
        watched = self._features.columns_among(header.names) if self._features else set()
        used = [key for key, name in names.items() if self._is_field(name) or name in watched]
        misfits: list[Fault] = []

        def reject(row: Any) -> str:
            detail = (
                f"the row has {row.actual_columns} cells and the header {row.expected_columns}: {excerpt(row.text)}"
            )
            filled = row.text.strip(" \t\x1a" + header.delimiter)
            misfits.append(Fault(row.number - 1, "malformed", detail) if filled else Fault(row.number - 1, BLANK))
            return "skip"

        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(column_names=list(names), use_threads=False, block_size=len(data) + 2),
            pyarrow.csv.ParseOptions(
                delimiter=header.delimiter,
                newlines_in_values=b'"' in data,
                ignore_empty_lines=False,
                invalid_row_handler=reject,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()), include_columns=used, check_utf8=False
            ),
        )
        count = len(table) + len(misfits)
        if misfits:
            read = np.ones(count, bool)
            read[[fault.record for fault in misfits]] = False
            table = table.take(pa.array(read.cumsum() - 1, mask=~read))
        return count, {names[key]: _trimmed(table[key].combine_chunks()) for key in used}, misfits


def _trimmed(cells: Any) -> Any:
    letters = np.frombuffer(cells.buffers()[2] or b"", np.int8)  # signed, so that all beyond ASCII is below a space
    return pc.utf8_trim_whitespace(cells) if letters.min(initial=127) <= ord(" ") else cells


def _mask(flags: Any) -> Array:
    return np.asarray(flags.fill_null(False).to_numpy(zero_copy_only=False))


def _empty(columns: dict[str, Any], count: int) -> Array:
    """Rows that are blank, or repeat the header as files do that were joined."""
    blank = np.ones(count, bool)
    repeated = np.ones(count, bool)
    for name, cells in columns.items():
        blank &= absent(cells)
        if repeated.any():
            repeated &= _mask(pc.equal(cells, name))
    return blank | repeated


def _garbled(columns: dict[str, Any]) -> list[Fault]:
    return [
        Fault(index, "malformed", f"{shown(cells[index].as_py())} {NOT_UTF8}")
        for cells in columns.values()
        for index in _mask(pc.match_substring(cells, _REPLACEMENT)).nonzero()[0].tolist()
    ]
