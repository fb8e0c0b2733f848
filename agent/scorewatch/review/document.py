"""A review as data. The report, the pages, the JSON and the CSV tables are all drawn from this."""

import math
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import msgspec

from scorewatch.alerts.incident import Incident
from scorewatch.stats.intervals import Estimate
from scorewatch.time import NEVER
from scorewatch.windows.panes import WHOLE, Scope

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


class Bars(NamedTuple):
    """A small chart for a table's cell: shares in the same bands, before and now."""

    before: list[float]
    now: list[float]


Cell = str | float | int | Estimate | Bars | None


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
    step: float = math.inf  # it breaks where points lie further apart


class Mark(NamedTuple):
    """Something that happened at a time on a chart."""

    time: int
    kind: Literal["deploy", "critical", "warning"]
    text: str


class Chart(msgspec.Struct, frozen=True):
    """What to draw. Its layout is the output's business."""

    title: str
    x_label: str
    series: list[Series]
    x_scale: Literal["linear", "time"] = "linear"
    y_range: tuple[float, float] | None = None
    until: int = NEVER  # a time axis reaches at least so far
    marks: list[Mark] = []


class Chapter(msgspec.Struct, frozen=True):
    """One topic of a review."""

    title: str
    findings: list[str] = []
    charts: list[Chart] = []
    tables: list[DataTable] = []


class Figure(NamedTuple):
    """One metric as the verdict saw it."""

    key: str
    title: str
    estimate: Estimate
    reference: float | None
    before: float | None = None
    rows: str = ""  # which they are, in words


class Gain(NamedTuple):
    """The shares of the loss that retraining, and recalibration alone, would have saved on rows not fitted to."""

    retraining: Estimate
    recalibration: float
    features: list[str]  # that carry it, the most first
    rows: int

    def __str__(self) -> str:
        value, lower, upper, _ = (round(100 * (part or 0.0)) for part in self.retraining)
        if upper < 3 or value < 1:
            return f"Retraining on recent rows would gain nothing that shows ({lower}% to {upper}% of the error)."
        text = f"Retraining should cut the error by about {value}% ({lower} to {upper})"
        text += f", mostly through {', '.join(f'`{name}`' for name in self.features)}." if self.features else "."
        return f"{text} Recalibration alone would cut it by {max(round(100 * self.recalibration), 0)}%."


class Review(msgspec.Struct, frozen=True):
    """One monitor's verdict on one period, with all that it rests on."""

    monitor: str
    task: str
    verdict: Verdict
    reason: str
    made: int  # in event time
    evidence: list[str] = []
    period: tuple[int, int] | None = None
    scope: Scope = WHOLE
    figure: Figure | None = None  # the one that the verdict turns on
    metrics: list[Figure] = []  # the headlines over the period
    gain: Gain | None = None
    alerts: list[Incident] = []
    sections: list[Chapter] = []
    calibration_map: dict[str, Any] | None = None
