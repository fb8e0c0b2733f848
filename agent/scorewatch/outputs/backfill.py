"""A monitor's history in the OpenMetrics format, from which `promtool` makes blocks for Prometheus."""

from collections.abc import Iterator, Mapping
from typing import TextIO

from scorewatch.alerts.engine import Engine
from scorewatch.outputs.prometheus import Sample, result_samples
from scorewatch.snapshot import Result
from scorewatch.time import DAY, HOUR, NEVER, SECOND, floor
from scorewatch.windows.history import Period, Trust
from scorewatch.windows.panes import WHOLE, Scope

# Each day's value is repeated this often, and dashboards look back as far.
SAMPLE_EVERY = HOUR


def write_openmetrics(monitors: Mapping[str, Engine], period: Period, file: TextIO) -> int:
    """The settled view of each window of a day or more, at the times when it would have shown. Returns the samples."""
    families: dict[str, dict[str, list[tuple[int, float]]]] = {}
    for name, engine in monitors.items():
        for time, samples in _days(name, engine, period):
            for family, labels, value in samples:
                written = ",".join(f'{key}="{_escaped(text)}"' for key, text in sorted(labels.items()) if text)
                families.setdefault(f"scorewatch_{family}", {}).setdefault(written, []).append((time, float(value)))
    count = 0
    latest = max((max(engine.history.state.clocks.values()) for engine in monitors.values()), default=NEVER)
    for family, series in sorted(families.items()):
        file.write(f"# TYPE {family} gauge\n")
        for written, points in series.items():
            for start, value in points:
                times = range(start // SECOND, min(start + DAY, latest + 1) // SECOND, SAMPLE_EVERY // SECOND)
                file.write("".join([f"{family}{{{written}}} {value!r} {time}\n" for time in times]))
                count += len(times)
    file.write("# EOF\n")
    return count


def _escaped(text: str) -> str:
    return text.replace("\\", "\\\\").replace("\n", "\\n").replace('"', '\\"')


def _days(name: str, engine: Engine, period: Period) -> Iterator[tuple[int, list[Sample]]]:
    history = engine.history
    config = engine.config
    catalogue = history.catalogue
    headlines = [*history.leads, *catalogue.headlines]
    bounded = {metric.key for metric in headlines}
    monitor = {"monitor": name}
    reference = engine.reference
    always: list[Sample] = [("monitor_info", monitor | {"task": config.task.name, "lead": history.leads[0].key}, 1)]
    always += [
        ("reference", monitor | {"metric": key}, level.value)
        for key, level in (reference.levels if reference else {}).items()
        if key in bounded
    ]
    for day in history.panes.days(period.start, min(period.end, floor(history.state.settled, DAY))):
        samples = list(always)
        for window in (window for window in config.windows if window >= DAY):
            covered = Period(day + DAY - window, day + DAY)
            versions = [Scope(version) for version in history.panes.versions(*covered) if version]
            for scope in WHOLE, *versions, *history.tracked_segments(covered):
                reading = history.over(scope, history.panes.days(*covered), trust=Trust.KEPT)
                metrics = catalogue.estimates(
                    reading, None if scope == WHOLE else [*headlines, catalogue["samples"], catalogue["predictions"]]
                )
                if reading.predictions:
                    samples += result_samples(name, config, Result(scope, window, "settled", metrics, {}, {}), bounded)
        yield day + DAY + history.settle, samples
        history.panes.evict(day - config.all_windows[-1])
