"""Which segments explain a change: those that got worse, or a mix that moved towards hard ones."""

import math
from typing import NamedTuple

from scorewatch.formatting import mid_sentence, number, percent
from scorewatch.review.document import Cell, Chapter, DataTable
from scorewatch.review.evidence import SURE, Evidence
from scorewatch.stats.change import Level, change_of
from scorewatch.stats.intervals import Estimate
from scorewatch.windows.panes import Scope

_SHOWN = 25
_SURE_OF_ONE = 3.5  # among many values, one is often off by chance


class Part(NamedTuple):
    """One segment value's part in a change: its share now × its own change, and its change of share × its old lead.

    A value that the reference lacks is taken to have been as good as the whole was.
    """

    scope: Scope
    samples: int
    estimate: Estimate | None
    usual: float | None
    own: float | None = None
    mix: float | None = None
    fell: bool = False
    old_lead: float = 0.0  # its old share × its old lead. These cancel where all references rest on the same days

    @property
    def total(self) -> float:
        return (self.own or 0.0) + (self.mix or 0.0)

    @property
    def name(self) -> str:
        mark = " (gone)" if not self.samples else " (new)" if self.usual is None and self.own is not None else ""
        return f"{self.scope.value}{mark}"


def segments_section(evidence: Evidence) -> Chapter | None:
    findings = []
    tables = []
    for segment in evidence.config.segments if evidence.scope.segment is None else ():
        if parts := parts_of(evidence, segment.name):
            tables.append(_table(evidence, segment.name, parts))
            findings += _findings(evidence, segment.name, parts) + _cancelling(evidence, segment.name, parts)
    return Chapter("Segments", findings, tables=tables) if tables else None


def _worse(evidence: Evidence) -> float:
    return -1.0 if evidence.lead.better == "higher" else 1.0


def whole_change(evidence: Evidence) -> float | None:
    estimate = evidence.lead.of(evidence.now)
    usual = evidence.usual(evidence.lead.key)
    return None if estimate is None or usual is None else estimate.value - usual


def _rows_a_day(level: Level) -> float:
    return level.evidence / max(level.days, 1)


def parts_of(evidence: Evidence, segment: str) -> list[Part]:
    """The most harmful first."""
    lead = evidence.lead
    known = evidence.reference.segments.get(segment, {}) if evidence.reference else {}
    values = {
        scope.value or "" for scope in evidence.history.panes.segments(*evidence.period) if scope.segment == segment
    }
    readings = {value: evidence.read(Scope(evidence.scope.version, segment, value)) for value in values | known.keys()}
    whole = evidence.levels.get(lead.key) if whole_change(evidence) is not None else None
    parts = []
    for value, reading in sorted(readings.items()):
        estimate = lead.of(reading)
        level = known.get(value, {}).get(lead.key)
        part = Part(Scope(None, segment, value), reading.samples, estimate, level.value if level else None)
        share = reading.evidence / max(evidence.now.evidence, 1)
        if whole and level:
            # By the day, since a value's reference may rest on other days than the whole's.
            old_share = min(_rows_a_day(level) / _rows_a_day(whole), 1.0) if whole.evidence else None
            lead_then = level.value - whole.value
            change = change_of(lead, reading, known[value], evidence.config.material)
            part = part._replace(
                own=share * (estimate.value - level.value) if estimate else None,
                mix=None if old_share is None else (share - old_share) * lead_then,
                fell=bool(change and change.beyond(_SURE_OF_ONE)),
                old_lead=(share if old_share is None else old_share) * lead_then,
            )
        elif whole and estimate and known:
            change = change_of(lead, reading, evidence.levels, evidence.config.material)
            part = part._replace(
                own=share * (estimate.value - whole.value), fell=bool(change and change.beyond(_SURE_OF_ONE))
            )
        if reading.samples or part.mix is not None:
            parts.append(part)
    return sorted(parts, key=lambda part: (-_worse(evidence) * part.total, -part.samples))


def _table(evidence: Evidence, segment: str, parts: list[Part]) -> DataTable:
    lead = evidence.lead
    change = whole_change(evidence)
    is_split = change is not None and any(part.total for part in parts)
    digits = 3 - math.ceil(math.log10(abs(evidence.usual(lead.key) or 1.0)))  # as the metric itself is shown
    rows: list[list[Cell]] = []
    totals = []

    def rounded(share: float | None) -> float | None:
        return round(share, digits) + 0.0 if is_split and share is not None else None

    def add(name: str, total: float, *cells: Cell) -> None:
        totals.append(round(total, digits))
        blanks = [None] * (len(columns) - len(cells) - 2)
        rows.append([name, *cells, *blanks, rounded(total)])

    columns = [segment, "Samples", lead.title, "Reference", "From its own change", "From the mix", "Part of the change"]
    for part in parts[:_SHOWN]:
        own = rounded(part.own)
        mix = rounded(part.mix)
        add(part.name, (own or 0.0) + (mix or 0.0), part.samples, part.estimate, part.usual, own, mix)
    if rest := parts[_SHOWN:]:
        add(f"({len(rest):,} more values)", sum(part.total for part in rest), sum(part.samples for part in rest))
    if not is_split or change is None:
        return DataTable(f"By {segment}", columns, rows)
    notes = [f"The parts add up to the change in {mid_sentence(lead.title)}, the most harmful first."]
    if gap := rounded(sum(part.old_lead for part in parts)):
        add("(references)", gap)
        notes.append("The row for references is how far the values' references, averaged, lie from the whole's.")
    add("(remainder)", round(change, digits) - sum(totals))
    add("(all)", change, evidence.now.samples, lead.of(evidence.now), evidence.usual(lead.key))
    notes.append(
        "The remainder is what no value has alone: rounding, values with too few labels, and for an AUC or F1 how the "
        "values compare with each other."
    )
    return DataTable(f"By {segment}", columns, rows, " ".join(notes))


def _findings(evidence: Evidence, segment: str, parts: list[Part]) -> list[str]:
    title = evidence.lead.title
    worse = _worse(evidence)
    overall = evidence.change(evidence.lead.key)
    change = whole_change(evidence) or 0.0
    findings = []
    if overall and overall.z > SURE and worse * sum(part.mix or 0.0 for part in parts) > abs(change) / 2:
        findings.append(
            f"Most of the change comes from the mix of {segment}: traffic moved to values that were always harder."
        )
    fallen = [part for part in parts if part.fell]
    shifted = [
        part
        for part in parts
        if part.estimate
        and part.usual
        and worse * (part.estimate.value - part.usual) > evidence.config.material * abs(part.usual)
    ]
    if fallen and len(shifted) > max(len(parts) / 2, 1):
        return [
            *findings,
            f"{title} is worse for {len(shifted)} of {len(parts)} values of {segment}, so the fall is not local.",
        ]
    harm = max(worse * change, sum(max(worse * part.total, 0.0) for part in fallen))
    for part in fallen[:3]:
        if part.estimate:
            value = number(part.estimate.value)
            went = (
                f"is {value}, and the value is new"
                if part.usual is None
                else f"went from {number(part.usual)} to {value}"
            )
            share = f", which is {percent(worse * part.total / harm)} of the change" if part.total * change > 0 else ""
            findings.append(f"For {part.scope}, {mid_sentence(title)} {went}{share}.")
    return findings


def _cancelling(evidence: Evidence, segment: str, parts: list[Part]) -> list[str]:
    balance = evidence.catalogue.metrics.get("calibration_ratio") or evidence.catalogue.metrics.get("bias")
    total = balance and balance.of(evidence.now)
    if not (balance and total):
        return []
    centre = balance.centre
    mae = evidence.catalogue["mae"].of(evidence.now) if not centre else None
    margin = evidence.config.review.recalibrate * (mae.value if mae else 1.0)
    high = []
    low = []
    for part in parts:
        reading = evidence.read(part.scope._replace(version=evidence.scope.version))
        bias = balance.of(reading) if reading.evidence >= reading.enough else None
        if bias and bias.lower is not None and bias.lower > centre + margin / 2:
            high.append(str(part.scope.value))
        if bias and bias.upper is not None and bias.upper < centre - margin / 2:
            low.append(str(part.scope.value))
    if not (high and low and abs(total.value - centre) < margin):
        return []
    return [
        f"Predictions run high for {segment} {', '.join(high[:3])} and low for {', '.join(low[:3])}. Overall the "
        "two cancel."
    ]
