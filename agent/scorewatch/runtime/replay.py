"""Files to their end through the same monitor that runs live."""

from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from msgspec.structs import replace

from scorewatch.alerts.refusing_rule import refusals
from scorewatch.config.monitor import MonitorConfig
from scorewatch.config.stream import STREAMS, StreamConfig
from scorewatch.errors import UserError
from scorewatch.feed.feed import FeedState
from scorewatch.monitor import Monitor
from scorewatch.review.document import Review
from scorewatch.review.review import WEEK, Reviewer
from scorewatch.runtime.loop import MonitorLoop
from scorewatch.sources.files import Files
from scorewatch.time import DAY, FOREVER, NEVER, ceil, duration_text, wall_clock

_A_MONDAY = 4 * DAY
_FEW = 10  # so few rejects are listed with the result, whatever their share
Progress = Callable[[int, int], None]  # of bytes read, and bytes in all


class NothingJoined(UserError):
    pass


def replay(
    name: str,
    config: MonitorConfig,
    folder: Path,
    progress: Progress = lambda done, total: None,
    reviews: list[Review] | None = None,
) -> Monitor:
    """The ledger spills into `folder`. Fails where the result would mean nothing.

    To `reviews` is added one for each week, made at its Monday's start from the events before that.
    """
    for stream in STREAMS:
        if not all(source.files for source in config.sources(stream)):
            raise UserError(
                f"monitors.{name}.{stream}: a replay reads `files`. For any other source, use `scorewatch run`."
            )
    monitor = _read(config, folder, progress, reviews, False) or _read(config, folder, progress, reviews, True)
    assert monitor
    if problem := _problem(monitor):
        raise UserError(f"Monitor {name}: {problem}")
    if (events := monitor.state.events)["outcomes"] and not events["joined"]:
        within = f" within the horizon of {duration_text(config.horizon)}" if config.horizon else ""
        raise NothingJoined(f"Monitor {name}: none of {events['outcomes']:,} outcomes matches a prediction{within}:")
    return monitor


def _read(
    config: MonitorConfig, folder: Path, progress: Progress, reviews: list[Review] | None, sort: bool
) -> Monitor | None:
    """None if the files turn out to need sorting."""
    monitor = Monitor(config, folder, live=False)
    now = wall_clock()
    total = 0

    def open_files(stream: str, source: StreamConfig, *_: object) -> Files:
        return Files(source, {}, follow=False)

    with closing(MonitorLoop("", monitor, FeedState(), open_files, now, live=False)) as loop:
        if sort:
            loop.feed.sort(now)
        if reviews is not None:
            reviews.clear()
        while not loop.drained:
            if reviews is not None:
                _review_if_due(loop, reviews, now)
            loop.step(now)
            lanes = [lane for stream in loop.feed.streams.values() for lane in stream.lanes.values()]
            if any(lane.disorder > config.lateness for lane in lanes) and not sort:
                return None
            left = sum(lane.lag for lane in lanes)
            total = max(total, left)
            progress(total - left, total)
            monitor.ledger.tidy()
    return monitor


def _review_if_due(loop: MonitorLoop, reviews: list[Review], now: int) -> None:
    """The feed stops short of each Monday, and the review is made when the next event lies beyond that."""
    feed = loop.feed
    monitor = loop.monitor
    feed.read(now)
    if feed.next_time in (NEVER, FOREVER) or feed.next_time <= feed.until < FOREVER:
        return
    if feed.until < FOREVER and monitor.state.history.newest > feed.until - WEEK:
        review = Reviewer("", monitor.engine, monitor.state.rejected).verdict()
        reviews.append(replace(review, made=feed.until + 1))
    feed.until = ceil(feed.next_time + 1 - _A_MONDAY, WEEK) + _A_MONDAY - 1


def example(monitor: Monitor, stream: str, reason: str) -> str:
    """A sentence about one reject. A record that both streams read may have been kept for only one of them."""
    alike = [reject for reject in monitor.state.rejects if reject.reason == reason]
    alike.sort(key=lambda reject: reject.stream != stream)
    return f" At {alike[0].place or stream}: {alike[0].detail}." if alike else ""


def why_left_out(monitor: Monitor, stream: str) -> str:
    """A sentence about a stream that gave no events though it has records."""
    config = monitor.config
    ignored = monitor.state.events["ignored"]
    filters = {"`where`": any(source.where for source in config.sources(stream)), "`start`": config.start is not None}
    causes = [key for key, used in filters.items() if used]
    if stream == "outcomes" and config.side_by_side:
        field = config.task.outcome_fields[0]
        causes.append(f"having no `{field}`. If it goes by another name, map it under `fields`")
    return f" {ignored:,} records were left out, for {' or '.join(causes)}." if ignored and causes else ""


def _problem(monitor: Monitor) -> str | None:
    config = monitor.config
    events = monitor.state.events
    for stream in STREAMS:
        reasons = monitor.state.rejected.get(stream, {})
        if (rejected := sum(reasons.values())) > events[stream] and (rejected >= _FEW or not events[stream]):
            reason = max(reasons, key=reasons.__getitem__)
            share = f"{rejected:,} of {rejected + events[stream]:,} {stream}"
            return f"{share} were rejected, mostly as {reason}.{example(monitor, stream, reason)}"
        if not events[stream] and (stream == "predictions" or config.default_label is None):
            return f"there are no {stream} in {config.place(stream)}.{why_left_out(monitor, stream)}"
    if causes := refusals(monitor.engine.rules.values(), events):
        rejects = monitor.state.rejects
        return causes[0] + (example(monitor, rejects[-1].stream, rejects[-1].reason) if rejects else "")
    return None
