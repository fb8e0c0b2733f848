"""Runs the first events of a monitor through the real join, and says in the user's terms what is wrong with them."""

import re
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import NamedTuple

from agent.alerts.wording import number, percent
from agent.config import MonitorConfig
from agent.errors import UserError
from agent.events import values as raw
from agent.events.decoder import STREAMS, Decoder
from agent.feed.feed import Feed, FeedState
from agent.monitor import Monitor
from agent.onboarding.sample import PATIENCE_SECONDS, chunks, open_stream
from agent.outputs.summary import ALL_TIME
from agent.runner.sources import Sources
from agent.sources.files import Files
from agent.time import DAY, FOREVER, NEVER, SECOND, date_text, duration_text, duration_words, wall_clock
from agent.windows.panes import WHOLE

_EVENTS = 300_000
_IDS = 50_000
_PANE_BYTES = 60_000  # a full histogram, compressed; a segment's is a quarter of that


class Note(NamedTuple):
    problem: bool
    text: str


def diagnose(config: MonitorConfig, sources: Sources) -> list[Note]:
    with TemporaryDirectory(prefix="scorewatch-") as folder:
        monitor = Monitor(config, Path(folder), live=False)
        _read(monitor, sources)
        monitor.ledger.save()
        ledger_bytes = sum(
            (Path(folder) / file).stat().st_size
            for file in monitor.state.ledger.predictions + monitor.state.ledger.outcomes
        )
        return [*_events(monitor), *_matches(monitor, sources), *_quality(monitor), *_outlook(monitor, ledger_bytes)]


def _read(monitor: Monitor, sources: Sources) -> None:
    config, now, deadline = monitor.config, wall_clock(), time.monotonic() + PATIENCE_SECONDS
    classes = monitor.state.history.classes
    feed = Feed(
        config,
        FeedState(),
        classes,
        lambda s, _, start: open_stream(sources, getattr(config, s), start),
        now,
        sources.registry,
        False,
    )
    with closing(feed):
        while len(feed.drained) < len(STREAMS) and time.monotonic() < deadline:
            time.sleep(0 if feed.read(now) or feed.rows > feed.batch_rows else 0.002)
            monitor.record(feed.batch(now), None)
            if sum(monitor.state.events[name] for name in (*STREAMS, "rejected")) > _EVENTS:
                break
        for stream in feed.streams.values():
            for trouble in filter(None, [stream.blocked, *stream.problems]):
                raise UserError(trouble)


def _events(monitor: Monitor) -> Iterator[Note]:
    state, events = monitor.state, monitor.state.events
    for stream in STREAMS:
        reasons = state.rejected.get(stream, {})
        total = events[stream] + sum(reasons.values())
        left_out = (
            f" {events['ignored']:,} records were left out by `where` or `start`."
            if not total and events["ignored"]
            else ""
        )
        yield Note(not total, f"Read {total:,} {stream}.{left_out}")
        for reason, count in reasons.items():
            example = next(
                (f" At {r.place}: {r.detail}." for r in state.rejects if (r.stream, r.reason) == (stream, reason)), ""
            )
            yield Note(count > total / 100, f"{count:,} of {total:,} {stream} are rejected as {reason}.{example}")
    if events["conflicts"] > events["predictions"] / 100:
        yield Note(
            True,
            (
                f"{events['conflicts']:,} predictions repeat an id with other values, "
                "and are dropped. If all are meant, set `distinct_by`."
            ),
        )
    if events["late"] > events["predictions"] / 100:
        yield Note(True, f"{events['late']:,} events are too far out of order for the live agent. Raise `lateness`.")
    for name, names in state.history.segments.items():
        if names.entries.keys() == {"(missing)"}:
            yield Note(
                True, f"No prediction has the segment field `{name}`. Check its spelling, or map it under `fields`."
            )
        elif "(other)" in names.entries:
            yield Note(
                True,
                (
                    f"Segment `{name}` has over {monitor.config.max_segment_values} values. "
                    "Use bands, or raise `max_segment_values`."
                ),
            )


def _matches(monitor: Monitor, sources: Sources) -> Iterator[Note]:
    events, rhythms = monitor.state.events, monitor.state.watcher.pipeline.rhythms
    if events["outcomes"] and events["predictions"]:
        text = f"{events['outcomes'] - events['unmatched']:,} of {events['outcomes']:,} outcomes match a prediction"
        yield (
            Note(False, text + ".")
            if events["joined"]
            else Note(True, f"{text}: {why_nothing_joins(monitor.config, sources)}")
        )
    first, heard = (rhythms[stream].first for stream in STREAMS)
    if first + max(monitor.config.horizon or DAY, DAY) < heard < FOREVER:
        yield Note(
            True,
            f"Predictions reach back to {date_text(first)} but outcomes "
            f"only to {date_text(heard)}, so labels seem to be "
            f"retained for less time than predictions. Set `start: {date_text(heard)}`, and keep both equally long.",
        )


def why_nothing_joins(config: MonitorConfig, sources: Sources | None = None) -> str:
    seen: list[dict[str, int]] = []
    for stream in STREAMS:
        settings, decoder = (
            getattr(config, stream),
            Decoder(config, stream, [], sources.registry if sources else None, live=False),
        )
        seen.append({})
        for chunk in chunks(sources, settings) if sources else Files(settings, {}, follow=False).poll(()).chunks:
            fields = decoder.mapping.fields(chunk)
            ids = raw.identifiers(fields.values["id"]).to_pylist()
            seen[-1] |= {
                key: at for key, at in zip(ids, decoder.times(fields.values["ts"]).tolist(), strict=True) if key
            }
            if len(seen[-1]) > _IDS:
                break
    served, heard = seen
    if gaps := [
        abs(heard[key] - served[key]) for key in served.keys() & heard.keys() if NEVER not in (heard[key], served[key])
    ]:
        horizon = duration_text(config.horizon or 0)
        return (
            f"the ids match, but outcomes are about {duration_words(median(gaps))} from their predictions, "
            f"and `horizon` is {horizon}."
        )
    if served.keys() & heard.keys() or not served or not heard:
        return "the predictions that they belong to were rejected."
    here, there = (next(iter(ids)) for ids in (heard, served))
    if _shape(here) == _shape(there):
        return (
            f"ids look alike (`{here}` and `{there}`), so the streams may cover different periods or use different ids."
        )
    return (
        f"ids look like `{here}` in the outcomes and `{there}` in the predictions. "
        "Map `id` under `fields` so that they agree."
    )


def _shape(text: str) -> str:
    return "uuid" if re.fullmatch(r"[0-9a-f-]{36}", text) else re.sub(r"[1-9]\d*", "9", text)


def _quality(monitor: Monitor) -> Iterator[Note]:
    catalogue, reading = monitor.config.catalogue, monitor.history.read(WHOLE, ALL_TIME)
    values = catalogue.estimates(reading)
    if shown := [f"{m.title} {number(values[m.key].value)}" for m in catalogue.headlines[:3] if m.key in values]:
        yield Note(False, f"On {reading.samples:,} labelled predictions: {', '.join(shown)}.")
    if (auc := values.get("roc_auc")) and (auc.upper or 1) < 0.5:
        fix = (
            "Check `positive_label`, and which class the score is for"
            if monitor.config.task == "binary"
            else "Check `classes`"
        )
        yield Note(True, f"ROC-AUC is {number(auc.value)}, far below 0.5, so the positive class may be swapped. {fix}.")
    if (r2 := values.get("r2")) and (r2.upper or 0) < 0:
        yield Note(True, f"R² is {number(r2.value)}. Check that predictions and actuals are in the same unit.")
    if (rate := values.get("prevalence")) and reading.samples >= 100 and rate.value in (0, 1):
        fix = "If only positives are reported, set `default_label: 0`" if rate.value else "Check `positive_label`"
        yield Note(
            rate.value == 1 or reading.sums["joined"] >= 1000,
            f"{percent(rate.value)} of the labels are positive. {fix}.",
        )


def _outlook(monitor: Monitor, ledger_bytes: int) -> Iterator[Note]:
    config, state = monitor.config, monitor.state
    span, rows = (
        state.history.newest - state.history.first,
        monitor.ledger.predictions.size + monitor.ledger.outcomes.size,
    )
    if config.horizon is None or span <= 0 or not rows:
        return
    events = state.events
    a_day = events["predictions"] * DAY / span
    outcomes = events["outcomes"] / events["predictions"] if config.default_label is not None else 1.0
    kept = (config.horizon + config.lateness + outcomes * (2 * config.horizon + config.lateness)) / DAY
    values = sum(len(names.entries) for names in state.history.segments.values())
    history = (
        config.history
        / DAY
        * min(_PANE_BYTES * (1 + values / 4), 2000 * (1 + values) + 12 * a_day * (1 + len(config.segments)))
    )
    ledger = ledger_bytes / rows * a_day * kept
    yield Note(
        False,
        (
            f"At about {a_day:,.0f} predictions a day, expect {number(ledger / 1e6)} MB "
            f"for the ledger and up to {number(history / 1e6)} MB for history."
        ),
    )
    delay = monitor.history.read(WHOLE, ALL_TIME).label_delay(0.98)
    wait = config.settle if config.settle is not None else config.horizon
    left = state.history.first + wait + min(config.windows) - wall_clock()
    when = f"in {duration_words(left)} at the latest" if left > 0 else "as soon as the backlog is read"
    labels = f" In the sample, 98% of labels came within {duration_words(delay * SECOND)}." if delay else ""
    yield Note(False, f"The first whole window settles {when}.{labels}")
