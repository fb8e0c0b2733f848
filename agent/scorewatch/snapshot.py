"""What outputs read: one monitor's values at one moment, never changed once made."""

import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from scorewatch.alerts.engine import Engine
from scorewatch.alerts.incident import Incident
from scorewatch.config.monitor import MonitorConfig
from scorewatch.config.rules import View
from scorewatch.reference.reference import Reference
from scorewatch.review.document import Review
from scorewatch.review.features import FeatureState
from scorewatch.stats.intervals import Estimate
from scorewatch.stats.reading import Reading
from scorewatch.time import FOREVER, NEVER
from scorewatch.windows.history import Period, Trust
from scorewatch.windows.panes import WHOLE, Scope

CLASSES_EXPORTED = 20
VIEWS: tuple[View, ...] = ("settled", "provisional", "projected")


class Result(NamedTuple):
    scope: Scope
    window: int
    view: View
    metrics: dict[str, Estimate]
    classes: dict[str, dict[str, Estimate]]
    early: dict[str, float]  # drift, estimates and the share of labels that is in, by gauge name


@dataclass(frozen=True)
class Health:
    """The agent's own view of a monitor."""

    failure: str | None = None
    caught_up: bool = False
    problems: tuple[str, ...] = ()
    lag: Mapping[str, int] = field(default_factory=dict)
    clocks: Mapping[str, int] = field(default_factory=dict)
    first: int = FOREVER  # the time of the first prediction
    settled: int = NEVER
    settle: int | None = None
    ledger_rows: int = 0
    ledger_bytes: int = 0
    ledger_from: int = NEVER
    stale_days: int = 0
    waiting_days: tuple[int, ...] = ()
    checkpointed: int = 0


@dataclass(frozen=True)
class Snapshot:
    """All that gauges, pages and the API show of a monitor."""

    name: str
    config: MonitorConfig
    health: Health = Health()
    results: tuple[Result, ...] = ()
    events: Mapping[str, int] = field(default_factory=dict)
    rejected: Mapping[str, Mapping[str, int]] = field(default_factory=dict)
    incidents: tuple[Incident, ...] = ()
    rules: Mapping[str, str] = field(default_factory=dict)
    lead: str | None = None
    reference: Reference | None = None
    review: Review | None = None
    versions: tuple[str, ...] = ()  # all that history holds, the newest first
    features: tuple[FeatureState, ...] = ()  # over today and yesterday

    @property
    def segment_values(self) -> list[Scope]:
        return sorted({result.scope for result in self.results if result.scope.segment is not None}, key=str)

    @property
    def firing(self) -> list[Incident]:
        return [incident for incident in self.incidents if incident.ended is None]


def segment_windows(config: MonitorConfig) -> list[tuple[View, int]]:
    """Segments multiply series, so only their shortest window has a provisional view."""
    return [*(("settled", window) for window in config.windows), ("provisional", min(config.windows))]


class WindowResults:
    """The values of every window, worked out again only where panes have changed."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._history = engine.history
        self._config = engine.config
        self._known: list[dict[tuple[Scope, View, int], tuple[object, Result]]] = [{}, {}]  # whole, segments
        self._basis: tuple[object, object] = None, None  # of drift and estimates
        self._projected: list[Result] = []
        self._pass: Iterator[None] | None = None

    @property
    def values(self) -> tuple[Result, ...]:
        return *(result for known in self._known for _, result in known.values()), *self._projected

    def refresh_whole(self) -> None:
        basis = self._engine.state.output.profile, self._engine.state.learning.reference
        if any(now is not before for now, before in zip(basis, self._basis, strict=True)):
            self._basis = basis
            self._known[0] = {}
        for _ in self._refresh([(view, window) for view in VIEWS[:2] for window in self._config.windows], False):
            pass

    def refresh_projected(self) -> None:
        """The lead and headline metrics, and those that a rule asks for."""
        history = self._history
        catalogue = history.catalogue
        asked = catalogue.named(*(rule.metric for rule in self._config.alerts if rule.view == "projected"))
        metrics = [metric for metric in (*history.leads, *catalogue.headlines, *asked) if metric.can_be_projected]
        scene = self._engine.scene
        self._projected = []
        for window in self._config.windows:
            period = history.bounds("projected", window, False, history.state.clocks["predictions"])
            versions = [version for version in history.panes.versions(*period) if version]
            for scope in WHOLE, *map(Scope, versions if len(versions) > 1 else ()):
                if found := scene.young.view(scope, period, min(history.state.clocks.values()), scene.levels()):
                    estimates = {metric.key: each for metric in metrics if (each := found.estimate(metric))}
                    self._projected.append(
                        Result(scope, window, "projected", estimates, {}, {"labels_in": found.share})
                    )
                    if len(versions) == 1:  # a lone version is the pool
                        self._projected.append(self._projected[-1]._replace(scope=Scope(versions[0])))

    def refresh_segments(self, seconds: float) -> bool:
        """Work on for about this long, so that thousands of segments never stall ingestion. Says whether it is done."""
        deadline = time.monotonic() + seconds
        self._pass = self._pass or self._refresh(segment_windows(self._config), True)
        if all(time.monotonic() < deadline for _ in self._pass):
            self._pass = None
        return self._pass is None

    def _period(self, view: View, window: int, segment: bool) -> Period:
        state = self._history.state
        if view == "settled":
            return self._history.bounds(view, window, segment, state.settled)
        # The clock trails the newest few events, which belong in the view all the same.
        clock = state.clocks["predictions"] if state.clocks["predictions"] > NEVER else state.newest
        return Period(self._history.bounds(view, window, segment, clock).start, clock + state.steps[0].finest)

    def _refresh(self, windows: list[tuple[View, int]], segment: bool) -> Iterator[None]:
        history = self._history
        known = self._known[segment]
        seen = set()
        for view, window in windows:
            period = self._period(view, window, segment)
            versions = [] if segment else [Scope(version) for version in history.panes.versions(*period) if version]
            latest: tuple[object, Result | None] = None, None
            for scope in history.panes.segments(*period) if segment else [WHOLE, *versions]:
                panes = history.select(scope, period, Trust.KEPT if view == "settled" else Trust.ANY)
                content = [(pane, pane.revision) for pane in panes]
                if panes:
                    seen.add(key := (scope, view, window))
                    if latest[1] and content == latest[0]:  # a lone version is the pool
                        known[key] = content, latest[1]._replace(scope=scope, classes={}, early={})
                    elif known.get(key, (None,))[0] != content:
                        known[key] = content, self._result(scope, view, window, history.reading(panes, scope, period))
                    latest = known[key] if scope == WHOLE else latest
                yield None
        for key in known.keys() - seen:
            del known[key]

    def _result(self, scope: Scope, view: View, window: int, reading: Reading) -> Result:
        catalogue = self._history.catalogue
        engine = self._engine
        few = scope.segment is not None and self._config.segment_metrics == "headline"
        metrics = catalogue.estimates(
            reading, [*catalogue.headlines, *engine.history.leads, catalogue["samples"]] if few else None
        )
        classes = {}
        early = {}
        if scope == WHOLE:
            classes = reading.by_class(self._history.state.classes, CLASSES_EXPORTED)
        if scope == WHOLE and view == "provisional":
            profile = engine.state.output.profile
            reference = engine.reference
            if drift := profile and profile.drift(reading):
                early = {"output_psi": drift.psi, "output_jensen_shannon": drift.jensen_shannon}
            if reference and reference.calibration:
                early |= {f"estimated_{key}": value for key, value in reading.estimated(reference.calibration).items()}
        return Result(scope, window, view, metrics, classes, early)
