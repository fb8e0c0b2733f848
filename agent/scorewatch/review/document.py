"""A review as data. The report, the status page, the JSON and the CSV tables are all drawn from this."""

from collections.abc import Sequence
from typing import Any, Literal

import msgspec

from scorewatch.alerts.incident import Incident
from scorewatch.stats.intervals import Estimate

Verdict = Literal[
    "keep",
    "retrain",
    "recalibrate",
    "move the threshold",
    "roll back",
    "promote",
    "fix the pipeline",
    "too early to tell",
]
Ruling = tuple[Verdict, str]  # with its reason
Cell = str | float | int | Estimate | None


class DataTable(msgspec.Struct, frozen=True):
    """A cell of None is shown as a dash."""

    title: str
    columns: list[str]
    rows: list[list[Cell]]
    note: str = ""


class Series(msgspec.Struct, frozen=True):
    """One line, band or set of marks in a chart."""

    name: str
    style: Literal["line", "band", "dashed", "dots", "bars"]
    points: Sequence[tuple[float, ...]]  # x and y; for a band x, lower and upper
    colour: int = 0  # 0 is the model now, 1 what it is compared with, and the rest are further lines


class Chart(msgspec.Struct, frozen=True):
    """What to draw. Its layout is the output's business."""

    title: str
    x_label: str
    series: list[Series]
    x_scale: Literal["linear", "time"] = "linear"
    y_range: tuple[float, float] | None = None


class Chapter(msgspec.Struct, frozen=True):
    """One topic of a review."""

    title: str
    findings: list[str] = []
    charts: list[Chart] = []
    tables: list[DataTable] = []


class Review(msgspec.Struct, frozen=True):
    """One monitor's verdict on one period, with all that it rests on."""

    monitor: str
    task: str
    verdict: Verdict
    reason: str
    evidence: list[str]
    period: tuple[int, int] | None = None
    sections: list[Chapter] = []
    alerts: list[Incident] = []
    calibration_map: dict[str, Any] | None = None
