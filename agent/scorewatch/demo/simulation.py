"""The demo's events as JSON, for any stretch of time."""

from collections.abc import Collection
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np
import yaml

from scorewatch.columns import Array
from scorewatch.config import loading as configs
from scorewatch.config.root import Config
from scorewatch.config.stream import STREAMS, StreamConfig
from scorewatch.demo.models import DAYS, LONGEST_DELAY_DAYS, MODELS
from scorewatch.runtime.sources import Sources
from scorewatch.sources.packed import Packed
from scorewatch.sources.source import Chunk, Cursor, Poll, Source
from scorewatch.time import DAY, floor, wall_clock

_DAYS_OF_PREDICTIONS_KEPT = 6


def monitors(names: Collection[str] = ()) -> dict[str, Any]:
    every = yaml.safe_load(files("scorewatch.demo").joinpath("demo.yaml").read_text())
    return {name: monitor for name, monitor in every.items() if not names or name in names}


def demo_config(folder: Path, listen: str, names: Collection[str], alertmanagers: list[str]) -> Config:
    """The broker that it names is never contacted, since the simulation stands in for it."""
    document = {"listen": listen, "kafka": {"bootstrap_servers": "localhost:9092"}, "alertmanagers": alertmanagers}
    return configs.parse(document | {"monitors": monitors(names)}, folder)


def first_day(now: int) -> int:
    return floor(now, DAY) - DAYS * DAY


class Lines(NamedTuple):
    times: Array
    values: list[bytes]


class Simulation:
    """One model's events, made a day at a time from fixed seeds. Only recent days are kept."""

    def __init__(self, name: str, now: int, scale: float = 1.0) -> None:
        self._name = name
        self._scale = scale
        self.start = first_day(now)
        self._days: dict[int, dict[str, Lines]] = {}

    def _day(self, day: int, wanted: str) -> Lines:
        """The predictions of one day, and their outcomes, whenever those come."""
        if wanted not in self._days.get(day, {}):
            model, size = MODELS[self._name]
            random = np.random.default_rng([list(MODELS).index(self._name), day])
            moments = day + np.sort(random.random(max(round(size * self._scale), 1)))
            made = self.start + (moments * DAY).astype(np.int64)
            self._days = {old: lines for old, lines in self._days.items() if old > day - 2 * LONGEST_DELAY_DAYS}
            self._days.get(day - _DAYS_OF_PREDICTIONS_KEPT, {}).pop("predictions", None)
            self._days[day] = {}
            for stream, columns in zip(STREAMS, model(random, moments), strict=True):
                rows = columns.pop("row")
                times = made[rows] + np.asarray(columns.pop("delay", 0), np.int64)
                prefix = f"{self._name}-{self.start // DAY + day}-"
                spelled = np.datetime_as_string(times.astype("datetime64[us]"), "ms", "UTC")
                columns = {"id": [f"{prefix}{row}" for row in rows.tolist()], "ts": spelled, **columns}
                event = msgspec.defstruct("Event", list(columns), gc=False)
                lists = (c if isinstance(c, list) else c.tolist() for c in columns.values())
                self._days[day][stream] = Lines(times, list(map(msgspec.json.encode, map(event, *lists))))
        return self._days[day][wanted]

    def between(self, stream: str, start: int, end: int) -> Lines:
        """In the order of their times."""
        first, last = ((time - self.start) // DAY for time in (start, end - 1))
        times = []
        values = []
        for day in range(max(first - (LONGEST_DELAY_DAYS if stream == "outcomes" else 0), 0), last + 1):
            lines = self._day(day, stream)
            rows = ((lines.times >= start) & (lines.times < end)).nonzero()[0]
            times.append(lines.times[rows])
            values += [lines.values[row] for row in rows.tolist()]
        merged = np.concatenate(times or [np.empty(0, np.int64)])
        order = merged.argsort(kind="stable")
        return Lines(merged[order], [values[row] for row in order.tolist()])


class _Simulated:
    """One partition that holds everything up to now."""

    def __init__(self, simulation: Simulation, stream: str) -> None:
        self._simulation = simulation
        self._stream = stream
        self._time = simulation.start

    def poll(self, paused: Collection[str]) -> Poll:
        name = self._stream
        now = wall_clock()
        chunks = []
        if name not in paused:
            start = self._time
            self._time = min(self._time + DAY, now)
            times, values = self._simulation.between(name, start, self._time)
            if values:
                chunks = [
                    Chunk(name, "json", Packed.of(values), lambda index: name, lambda index: {}, (times // 1000).tolist)
                ]
        return Poll(chunks, {name: (now - self._time + DAY - 1) // DAY})

    def close(self) -> None:
        pass


class SimulatedSources(Sources):
    """Stands in for the broker that the demo's config names."""

    def __init__(self, config: Config, scale: float) -> None:
        super().__init__(config)
        self._streams: dict[str | None, tuple[Simulation, str]] = {}
        for name, monitor in config.monitors.items():
            simulation = Simulation(name, wall_clock(), scale)
            self._streams |= {monitor.sources(stream)[0].topic: (simulation, stream) for stream in STREAMS}

    def open(
        self, stream: StreamConfig, cursors: dict[str, Cursor], start: int | None, only: int | None = None
    ) -> Source:
        return _Simulated(*self._streams[stream.topic])
