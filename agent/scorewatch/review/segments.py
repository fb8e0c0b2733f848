"""Which segments explain a change: those that got worse, or a mix that moved towards hard ones."""

import math
from typing import NamedTuple

from scorewatch.formatting import number, percent
from scorewatch.review.document import Cell, Chapter, DataTable
from scorewatch.review.evidence import SURE, Evidence
from scorewatch.stats.change import change_of
from scorewatch.stats.intervals import Estimate
from scorewatch.stats.reading import Reading
from scorewatch.windows.panes import Scope

_SHOWN = 25
_SURE_OF_ONE = 3.5  # among many values, one is often off by chance


def segments_section(evidence: Evidence) -> Chapter | None:
    scopes = evidence.history.panes.segments(*evidence.period)
    findings = []
    tables = []
    for segment in dict.fromkeys(scope.segment for scope in scopes):
        table, found = _field(evidence, [scope for scope in scopes if scope.segment == segment])
        tables.append(table)
        findings += found
    return Chapter("Segments", findings, tables=tables) if tables else None


class _Part(NamedTuple):
    """One segment value's part in a change: its share now × its own change, and its change of share × its old lead."""

    scope: Scope
    samples: int
    estimate: Estimate | None
    usual: float | None
    own: float | None
    mix: float | None
    fell: bool


def _part(evidence: Evidence, scope: Scope, reading: Reading) -> _Part:
    lead = evidence.lead
    levels = evidence.reference.of(scope) if evidence.reference else {}
    estimate = lead.of(reading)
    level = levels.get(lead.key)
    whole = evidence.levels.get(lead.key)
    if not (estimate and level and whole):
        return _Part(scope, reading.samples, estimate, None, None, None, False)
    share = reading.evidence / max(evidence.now.evidence, 1)
    old_share = level.evidence / evidence.levels["samples"].evidence
    change = change_of(lead, reading, levels, evidence.config.material)
    own = share * (estimate.value - level.value)
    mix = (share - old_share) * (level.value - whole.value)
    return _Part(scope, reading.samples, estimate, level.value, own, mix, bool(change and change.beyond(_SURE_OF_ONE)))


def _field(evidence: Evidence, scopes: list[Scope]) -> tuple[DataTable, list[str]]:
    lead = evidence.lead
    segment = str(scopes[0].segment)
    balance = evidence.catalogue.metrics.get("calibration_ratio") or evidence.catalogue.metrics.get("bias")
    parts = []
    biases = dict[str, Estimate]()
    for scope in scopes:
        if (reading := evidence.read(scope)).samples:
            parts.append(_part(evidence, scope, reading))
        if balance and reading.evidence >= reading.enough and (bias := balance.of(reading)):
            biases[scope.value or ""] = bias
    worse = -1.0 if lead.better == "higher" else 1.0
    parts.sort(key=lambda part: (-worse * ((part.own or 0.0) + (part.mix or 0.0)), -part.samples))
    findings = _findings(evidence, segment, parts, worse)
    if balance and (total := balance.of(evidence.now)):
        findings += _cancelling(evidence, segment, biases, total, balance.centre)

    def rounded(share: float | None) -> float | None:
        """To the last digit that the metric itself is shown with."""
        return share and round(share, 3 - math.ceil(math.log10(abs(evidence.usual(lead.key) or 1.0)))) + 0.0

    rows: list[list[Cell]] = [
        [p.scope.value, p.samples, p.estimate, p.usual, rounded(p.own), rounded(p.mix)] for p in parts[:_SHOWN]
    ]
    columns = [segment, "Samples", lead.title, "Reference", "From its own change", "From the mix"]
    notes = [f"The last two columns are each value's part in the change of {lead.title}, the most harmful first."]
    notes = notes * any(part.own is not None for part in parts)
    notes += [f"{len(parts) - _SHOWN:,} more values are left out."] * (len(parts) > _SHOWN)
    return DataTable(f"By {segment}", columns, rows, " ".join(notes)), findings


def _findings(evidence: Evidence, segment: str, parts: list[_Part], worse: float) -> list[str]:
    title = evidence.lead.title
    overall = evidence.change(evidence.lead.key)
    findings = []
    own = sum(part.own or 0.0 for part in parts)
    mix = sum(part.mix or 0.0 for part in parts)
    if overall and overall.z > SURE and worse * mix > max(worse * own, 0.0):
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
    for part in fallen[:3]:
        if part.estimate and part.usual is not None and part.own:
            share = (
                f", which is {percent(min(part.own / (own + mix), 1))} of the change"
                if part.own * (own + mix) > 0
                else ""
            )
            findings.append(
                f"For {part.scope}, {title} went from {number(part.usual)} to {number(part.estimate.value)}{share}."
            )
    return findings


def _cancelling(
    evidence: Evidence, segment: str, biases: dict[str, Estimate], total: Estimate, centre: float
) -> list[str]:
    mae = evidence.catalogue["mae"].of(evidence.now) if not centre else None
    margin = evidence.config.review.recalibrate * (mae.value if mae else 1.0)
    high = [value for value, bias in biases.items() if bias.lower is not None and bias.lower > centre + margin / 2]
    low = [value for value, bias in biases.items() if bias.upper is not None and bias.upper < centre - margin / 2]
    if not (high and low and abs(total.value - centre) < margin):
        return []
    return [
        f"Predictions run high for {segment} {', '.join(high[:3])} and "
        f"low for {', '.join(low[:3])}. Overall the two cancel."
    ]
