"""A review as data. The report, the pages, the JSON and the CSV tables are all drawn from this."""

import math
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import msgspec

from scorewatch.alerts.incident import Incident
from scorewatch.formatting import number, with_interval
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

    def __str__(self) -> str:
        against = "" if self.reference is None else f", against a reference of {number(self.reference)}"
        return f"{self.title} is {with_interval(self.estimate)} for {self.rows}{against}."


class Decision(NamedTuple):
    verdict: Verdict
    reason: str
    alert: Incident | None = None  # that it follows
    figure: Figure | None = None  # where it turns on other rows than the period's


class Gain(NamedTuple):
    """The shares of the loss that retraining, and recalibration alone, would have saved on rows not fitted to."""

    retraining: Estimate
    recalibration: float | None = None  # tried only where retraining surely gains
    features: Sequence[str] = ()  # that carry it, the most first

    @property
    def is_sure(self) -> bool:
        return (self.retraining.lower or 0.0) > 0

    def reaches(self, margin: float) -> bool:
        return self.is_sure and self.retraining.value >= margin

    def __str__(self) -> str:
        """
        >>> print(Gain(Estimate(0.18, 0.12, 0.24), 0.05, ["age"]))
        Retraining should cut the error by about 18% (12 to 24), mostly through `age`. Recalibration alone gains 5%.
        >>> print(Gain(Estimate(0.01, -0.04, 0.06)))
        A trial of retraining shows no sure gain (-4% to 6% of the error).
        """
        value, lower, upper, _ = (round(100 * (part or 0.0)) for part in self.retraining)
        if not self.is_sure:
            return f"A trial of retraining shows no sure gain ({lower}% to {upper}% of the error)."
        text = f"Retraining should cut the error by about {value}% ({lower} to {upper})"
        if self.features:
            text += ", mostly through " + ", ".join(f"`{name}`" for name in self.features)
        recalibration = round(100 * (self.recalibration or 0.0))
        return f"{text}. Recalibration alone gains {f'{recalibration}%' if recalibration > 0 else 'nothing'}."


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
    follows: str | None = None  # the alert that decided it
    figure: Figure | None = None  # the one that the verdict turns on
    metrics: list[Figure] = []  # the headlines over the period
    gain: Gain | None = None
    alerts: list[Incident] = []
    sections: list[Chapter] = []
    calibration_map: dict[str, Any] | None = None
