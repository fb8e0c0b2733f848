"""Writes reviews to files: HTML or JSON by the name given, and tables as CSV."""

import csv
import json
import re
from pathlib import Path
from typing import Any

import msgspec

from scorewatch.outputs.pages import report_page
from scorewatch.outputs.summary import estimates_json, incident_json
from scorewatch.review.document import Cell, Review, Table
from scorewatch.stats.intervals import Estimate
from scorewatch.time import instant_text


def write_report(reviews: list[Review], path: Path) -> None:
    if path.suffix.lower() == ".json":
        path.write_text(json.dumps({"monitors": {r.monitor: _json(r) for r in reviews}}, indent=1), encoding="utf-8")
    else:
        path.write_text(report_page(reviews), encoding="utf-8")


def _json(review: Review) -> dict[str, Any]:
    def cell(value: Cell) -> Any:
        return estimates_json({"": value})[""] if isinstance(value, Estimate) else value

    document: dict[str, Any] = msgspec.to_builtins(review)
    for section, original in zip(document["sections"], review.sections, strict=True):
        for table, source in zip(section["tables"], original.tables, strict=True):
            table["rows"] = [list(map(cell, row)) for row in source.rows]
    period = review.period and dict(zip(("from", "until"), map(instant_text, review.period), strict=True))
    return document | {"period": period, "alerts": list(map(incident_json, review.alerts))}


def write_tables(reviews: list[Review], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for review in reviews:
        for table in (table for section in review.sections for table in section.tables):
            name = f"{review.monitor}-{re.sub(r'[^0-9a-z]+', '-', table.title.lower()).strip('-')}"
            # With a byte-order mark, spreadsheets read it as UTF-8.
            with (folder / f"{name}.csv").open("w", newline="", encoding="utf-8-sig") as file:
                csv.writer(file).writerows([list(map(_as_text, row)) for row in _flat(table)])


def _flat(table: Table) -> list[list[Any]]:
    """A column of estimates becomes three: the value and the two ends of its interval."""
    wide = [any(isinstance(row[index], Estimate) for row in table.rows) for index in range(len(table.columns))]
    header = [
        name + end
        for name, split in zip(table.columns, wide, strict=True)
        for end in ("", " lower", " upper")[: 1 + 2 * split]
    ]
    parts = [[cell[:3] if isinstance(cell, Estimate) else (cell, None, None) for cell in row] for row in table.rows]
    return [
        header,
        *([part for cell, split in zip(row, wide, strict=True) for part in cell[: 1 + 2 * split]] for row in parts),
    ]


def _as_text(value: Any) -> Any:
    """A spreadsheet would run text that starts like a formula."""
    return f"'{value}" if isinstance(value, str) and re.match(r"\s*[=+@-]|[\t\r]", value) else value
