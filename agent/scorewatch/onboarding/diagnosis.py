"""Runs the first events of a monitor through the real join, and says in the user's terms what is wrong with them."""

import time
from collections.abc import Iterator
from contextlib import closing
from enum import Enum, auto
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from scorewatch.alerts.refusing_rule import refusals
from scorewatch.config.monitor import MonitorConfig
from scorewatch.config.stream import STREAMS, StreamConfig
from scorewatch.errors import UserError
from scorewatch.events.decoder import MISSING
from scorewatch.feed.feed import FeedState
from scorewatch.formatting import number, with_interval
from scorewatch.monitor import Monitor
from scorewatch.onboarding.mismatch import ALIKE, beyond_horizon, why_nothing_joins
from scorewatch.onboarding.sample import PATIENCE_SECONDS, Start, open_stream
from scorewatch.outputs.summary import ALL_TIME
from scorewatch.runtime.loop import MonitorLoop
from scorewatch.runtime.replay import example, why_left_out
from scorewatch.runtime.sources import Sources
from scorewatch.stats.reading import Reading
from scorewatch.time import DAY, FOREVER, SECOND, date_text, duration_words, wall_clock
from scorewatch.windows.names import OVERFLOW
from scorewatch.windows.panes import WHOLE

_RECORDS = 150_000  # of each stream
_LONGEST_SECONDS = 60  # with a source other than files
_ENOUGH_TO_JUDGE = 100  # labelled predictions
_PANE_BYTES = 60_000  # a full histogram, compressed; a segment's is a quarter of that


class Note(NamedTuple):
    problem: bool
    text: str


class Extent(Enum):
    """How much of the streams was read."""

    ALL = auto()
    START = auto()
    STALLED = auto()  # less than a sample


def diagnose(config: MonitorConfig, sources: Sources) -> list[Note]:
    with TemporaryDirectory(prefix="scorewatch-") as folder:
        monitor = Monitor(config, Path(folder), live=False)
        extent = _read(monitor, sources)
        monitor.ledger.save()
        ledger_bytes = sum((Path(folder) / file).stat().st_size for file in monitor.state.ledger.files)
        findings = [*_events(monitor), *_extent(extent), *_matches(monitor, sources, extent), *_quality(monitor)]
        return [*findings, *_disk(monitor, ledger_bytes), *_settling(monitor)]


def _read(monitor: Monitor, sources: Sources) -> Extent:
    """Files are read to the sample's end however slow the machine is. Only other sources can keep it waiting."""
    now = wall_clock()
    starts: list[Start] = []

    def open_start(stream: str, source: StreamConfig, _: object, start: int | None) -> Start:
        starts.append(Start(open_stream(sources, source, start), _RECORDS))
        return starts[-1]

    remote = not all(source.files for stream in STREAMS for source in monitor.config.sources(stream))
    with closing(MonitorLoop("", monitor, FeedState(), open_start, now, sources.registry, False, False)) as loop:
        began = time.monotonic()
        last_news = began
        while not loop.drained:
            if loop.step(now):
                last_news = time.monotonic()
            else:
                time.sleep(0.002)
            if remote and time.monotonic() > min(last_news + PATIENCE_SECONDS, began + _LONGEST_SECONDS):
                break
        for stream in loop.feed.streams.values():
            for trouble in filter(None, [stream.blocked, *stream.problems]):
                raise UserError(trouble)
        return Extent.STALLED if not loop.drained else Extent.START if any(each.cut for each in starts) else Extent.ALL


def _extent(extent: Extent) -> Iterator[Note]:
    if extent is Extent.START:
        yield Note(False, "That is only the start of the streams.")
    if extent is Extent.STALLED:
        yield Note(
            True, "Reading stopped early, as the records came too slowly. What follows rests on too few of them."
        )


def _events(monitor: Monitor) -> Iterator[Note]:
    config = monitor.config
    events = monitor.state.events
    for stream in STREAMS:
        reasons = monitor.state.rejected.get(stream, {})
        total = events[stream] + sum(reasons.values())
        yield Note(not total, f"Read {total:,} {stream}.{'' if total else why_left_out(monitor, stream)}")
        for reason, count in reasons.items():
            text = f"{count:,} of {total:,} {stream} are rejected as {reason}.{example(monitor, stream, reason)}"
            yield Note(count > total / 100, text)
    if events["conflicts"] > events["predictions"] / 100:
        text = f"{events['conflicts']:,} predictions repeat an id with other values, and are dropped."
        yield Note(True, f"{text} If all are meant, set `distinct_by` or a shorter `horizon`.")
    for name, names in monitor.state.history.segments.items():
        if names.entries.keys() == {MISSING}:
            text = f"No prediction has the segment field `{name}`."
            yield Note(True, f"{text} Check its spelling, or map it under `fields`.")
        elif OVERFLOW in names.entries:
            text = f"Segment `{name}` has over {config.max_segment_values} values."
            yield Note(True, f"{text} Use bands, or raise `max_segment_values`.")


def _matches(monitor: Monitor, sources: Sources, extent: Extent) -> Iterator[Note]:
    events = monitor.state.events
    rhythms = monitor.state.history.rhythms
    if events["outcomes"] and events["predictions"]:
        distinct = monitor.state.counts["distinct outcomes"]
        repeats = f", leaving out {events['outcomes'] - distinct:,} repeats" if distinct < events["outcomes"] else ""
        text = f"{distinct - events['unmatched']:,} of {distinct:,} outcomes match a prediction{repeats}"
        if events["joined"]:
            yield Note(False, f"{text}.")
            if events["unmatched"] > distinct / 100 and (late := beyond_horizon(monitor.config, sources)):
                yield Note(True, late)
        else:
            cause = why_nothing_joins(monitor.config, sources)
            # The first labels of a busy model may all belong to predictions outside the sample.
            yield Note(extent is Extent.ALL or not cause.startswith(ALIKE), f"{text}: {cause}")
    first, reported = (rhythms[stream].first for stream in STREAMS)
    if reported < FOREVER:  # in a file that is not sorted, the oldest need not come first
        reported = min([reported, *(run.label.oldest for run in monitor.ledger.outcomes.runs)])
    if first + max(monitor.config.horizon or DAY, DAY) < reported < FOREVER:
        yield Note(
            True,
            f"Predictions reach back to {date_text(first)} but outcomes "
            f"only to {date_text(reported)}, so labels seem to be "
            f"retained for less time than predictions. Set `start: {date_text(reported)}`, and keep both equally long.",
        )


def _quality(monitor: Monitor) -> Iterator[Note]:
    yield from (Note(True, cause) for cause in refusals(monitor.engine.rules.values(), monitor.state.events))
    catalogue = monitor.config.catalogue
    reading = monitor.history.read(WHOLE, ALL_TIME)
    values = catalogue.estimates(reading)
    if shown := [f"{m.title} {number(values[m.key].value)}" for m in catalogue.headlines[:3] if m.key in values]:
        yield Note(False, f"On {reading.samples:,} labelled predictions: {', '.join(shown)}.")
    doubts = [Note(*doubt) for doubt in monitor.config.task.doubts(reading)]
    yield from doubts or _no_skill(monitor, reading)


def _no_skill(monitor: Monitor, reading: Reading) -> Iterator[Note]:
    """Columns that have nothing to do with each other give numbers too."""
    catalogue = monitor.config.catalogue
    metrics = [*catalogue.named(*monitor.config.task.chance_metrics), *catalogue.headlines]
    for metric in metrics:
        if metric.chance is not None and (estimate := metric.of(reading)):
            if (estimate.value if estimate.lower is None else estimate.lower) <= metric.chance:
                found = f"{metric.title} is {with_interval(estimate)}, which is no better than guessing"
                enough = reading.samples >= _ENOUGH_TO_JUDGE and reading.evidence >= reading.enough
                fix = "Check the columns of the output and the label" if enough else "There are too few rows to tell"
                yield Note(enough, f"{found}. {fix}.")
            return


def _disk(monitor: Monitor, ledger_bytes: int) -> Iterator[Note]:
    config = monitor.config
    history = monitor.state.history
    events = monitor.state.events
    span = history.newest - history.first
    rows = monitor.ledger.size
    if config.horizon is None or span <= 0 or not rows:
        return
    a_day = events["predictions"] * DAY / span
    labelled = events["outcomes"] / events["predictions"] if config.default_label is not None else 1.0
    bytes_a_day = ledger_bytes / rows * a_day * (1 + labelled)
    least = bytes_a_day * (2 * config.horizon + config.lateness) / DAY
    ledger_mb = max(min(bytes_a_day * config.history / DAY, config.ledger_size), least) / 1e6
    values = sum(len(names.entries) for names in history.segments.values())
    full_panes = _PANE_BYTES * (1 + values / 4)
    sparse_panes = 2000 * (1 + values) + 12 * a_day * (1 + len(config.segments))
    history_mb = config.history / DAY * min(full_panes, sparse_panes) / 1e6
    sizes = f"{number(ledger_mb)} MB for the ledger and up to {number(history_mb)} MB for history"
    yield Note(False, f"At about {a_day:,.0f} predictions a day, expect {sizes}.")


def _settling(monitor: Monitor) -> Iterator[Note]:
    config = monitor.config
    if config.horizon is None or not monitor.state.events["predictions"]:
        return
    delay = monitor.history.read(WHOLE, ALL_TIME).label_delay(0.98)
    wait = config.settle if config.settle is not None else config.horizon
    left = min(monitor.state.history.first, wall_clock()) + wait + min(config.windows) - wall_clock()
    when = f"in {duration_words(left)} at the latest" if left > 0 else "as soon as the backlog is read"
    labels = f" In the sample, 98% of labels came within {duration_words(delay * SECOND)}." if delay else ""
    yield Note(False, f"The first whole window settles {when}.{labels}")
