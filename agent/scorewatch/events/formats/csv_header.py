"""What the start of a CSV file says about the rest: its header, its delimiter and its decimal mark."""

import csv
import re
from collections import Counter
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from scorewatch.errors import UserError
from scorewatch.events.faults import excerpt
from scorewatch.events.paths import heading

_TITLE_LINES = 50
_DELIMITERS = ",;\t|"
# Numbers that only one convention writes: 0,5 and 1.234,5 but not 1,234.
_DECIMAL_COMMA = re.compile(r"[-+]?(?![1-9]\d{0,2},\d{3}$)(\d+|\d{1,3}(\.\d{3})+),\d+([eE][-+]?\d+| ?%)?")
_DECIMAL_POINT = re.compile(r"[-+]?(?![1-9]\d{0,2}\.\d{3}$)(\d*|\d{1,3}(,\d{3})+)\.\d+([eE][-+]?\d+| ?%)?")


class Header(NamedTuple):
    names: list[str]
    delimiter: str
    lines: int  # up to and including the header
    decimal_comma: bool


def _cells(line: str, delimiter: str) -> list[str]:
    try:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])]
    except csv.Error:
        return []


def _rows(lines: list[str], delimiter: str) -> list[list[str]]:
    """One for each line. A row of several lines stands at its first."""
    rows: list[list[str]] = []
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    with suppress(csv.Error):
        for row in reader:
            rows.append([cell.strip() for cell in row])
            rows += [[]] * (reader.line_num - len(rows))
    return rows


@lru_cache(64)
def find_header(head: bytes, wanted: frozenset[str], must_match: bool) -> Header:
    """The first line that names most of the wanted columns, or else the first that is as wide as the table."""
    lines = [line.rstrip("\r") for line in head.decode(errors="replace").replace("\ufeff", "").split("\n")]
    table = {delimiter: [_cells(line, delimiter) for line in lines[:_TITLE_LINES]] for delimiter in _DELIMITERS}
    places = [(number, delimiter) for number in range(len(table[","])) for delimiter in _DELIMITERS]

    def matches(place: tuple[int, str]) -> int:
        return len(wanted.intersection(map(heading, table[place[1]][place[0]])))

    number, delimiter = max(places, key=matches)
    if not matches((number, delimiter)):
        if must_match:
            found = f"no header names any of {', '.join(sorted(wanted))}; the first line is {excerpt(lines[0])}"
            raise UserError(f"{found}. Map the columns under `fields`, or let `scorewatch init` do it.")
        number, delimiter = _by_shape({each: _rows(lines[:_TITLE_LINES], each) for each in _DELIMITERS})
    names = table[delimiter][number]
    for name, count in Counter(map(heading, names)).items():
        if count > 1 and name in wanted:
            raise UserError(f"{count} columns are named `{name}`. Rename all but one.")
    return Header(names, delimiter, number + 1, _has_decimal_comma(lines[number + 1 :], delimiter))


def _by_shape(table: dict[str, list[list[str]]]) -> tuple[int, str]:
    """The delimiter that gives most rows one width, and the first row that fills it. A title fills a cell or two."""
    shapes = Counter((delimiter, len(row)) for delimiter, rows in table.items() for row in rows if len(row) > 1)
    # Commas lose a tie, as they also occur in numbers and in sentences.
    delimiter, width = max(shapes, key=lambda shape: (shapes[shape], shape[0] != ","), default=(",", 1))
    filled = (n for n, row in enumerate(table[delimiter]) if len(row) == width and sum(map(bool, row)) > width / 2)
    return next(filled, 0), delimiter


def _has_decimal_comma(lines: list[str], delimiter: str) -> bool:
    """Semicolons come from locales with a decimal comma, so there it is the point that needs evidence."""
    cells = {cell for line in lines for cell in _cells(line, delimiter)}
    comma, point = (any(map(mark.fullmatch, cells)) for mark in (_DECIMAL_COMMA, _DECIMAL_POINT))
    return (comma or not point) if delimiter == ";" else (comma and not point)
