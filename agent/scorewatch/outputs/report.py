"""Writes reviews to files: HTML or JSON by the name given, and tables as CSV."""

import csv
import json
import re
from pathlib import Path
from typing import Any

from scorewatch.outputs.pages import report_page
from scorewatch.outputs.summary import estimate_json, incident_json, review_json
from scorewatch.review.document import Bars, Cell, DataTable, Review
from scorewatch.stats.intervals import Estimate


def write_report(reviews: list[Review], path: Path) -> None:
    if path.suffix.lower() == ".json":
        path.write_text(json.dumps({"monitors": {r.monitor: _json(r) for r in reviews}}, indent=1), encoding="utf-8")
    else:
        path.write_text(report_page(reviews), encoding="utf-8")


def _json(review: Review) -> dict[str, Any]:
    return {
        "monitor": review.monitor,
        "task": review.task,
        **review_json(review),
        "alerts": list(map(incident_json, review.alerts)),
        "calibration_map": review.calibration_map,
        "sections": [
            {"title": section.title, "findings": section.findings, "tables": list(map(_table_json, section.tables))}
            for section in review.sections
        ],
    }


def _table_json(table: DataTable) -> dict[str, Any]:
    rows = [list(map(_cell_json, row)) for row in table.rows]
    return {"title": table.title, "columns": table.columns, "rows": rows, "note": table.note}


def _cell_json(cell: Cell) -> Any:
    if isinstance(cell, Estimate):
        return estimate_json(cell)
    return cell._asdict() if isinstance(cell, Bars) else cell


def write_tables(reviews: list[Review], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for review in reviews:
        for table in (table for section in review.sections for table in section.tables):
            name = f"{review.monitor}-{re.sub(r'[^0-9a-z]+', '-', table.title.lower()).strip('-')}"
            # With a byte-order mark, spreadsheets read it as UTF-8.
            with (folder / f"{name}.csv").open("w", newline="", encoding="utf-8-sig") as file:
                csv.writer(file).writerows([list(map(_as_text, row)) for row in _flat(table)])


def _flat(table: DataTable) -> list[list[Any]]:
    """A column of estimates becomes three: the value and the two ends of its interval."""
    columns: list[list[Any]] = []
    for index, name in enumerate(table.columns):
        cells = [row[index] for row in table.rows]
        if any(isinstance(cell, Bars) for cell in cells):
            continue
        columns.append([name, *(cell.value if isinstance(cell, Estimate) else cell for cell in cells)])
        if any(isinstance(cell, Estimate) for cell in cells):
            for end in ("lower", "upper"):
                columns.append(
                    [f"{name} {end}", *(getattr(c, end) if isinstance(c, Estimate) else None for c in cells)]
                )
    return [list(row) for row in zip(*columns, strict=True)]


def _as_text(value: Any) -> Any:
    """A spreadsheet would run text that starts like a formula."""
    return f"'{value}" if isinstance(value, str) and re.match(r"\s*[=+@-]|[\t\r]", value) else value
