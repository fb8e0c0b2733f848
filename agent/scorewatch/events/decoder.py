"""One stream's chunks to tables of events."""

from itertools import pairwise
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa

from scorewatch.columns import Array, Coded, Table, compacted, dense_codes
from scorewatch.config.labels import truth_of
from scorewatch.config.monitor import MonitorConfig, Segment
from scorewatch.config.stream import STREAMS, FieldSource, StreamConfig, StreamName
from scorewatch.errors import UserError
from scorewatch.events import values as raw
from scorewatch.events.faults import IGNORED, Fault
from scorewatch.events.mapping import Mapping
from scorewatch.events.times import DAY_AND_MONTH, instants
from scorewatch.events.typed import Typed
from scorewatch.sources.registry import Registry
from scorewatch.sources.source import Chunk
from scorewatch.time import DAY, NEVER

MISSING = "(missing)"
WITHDRAWN = np.inf  # as an outcome's value; it is larger than any other, so it wins a tie


class Decoded(NamedTuple):
    record_count: int
    events: Table
    records: Array  # the record that each event came from
    faults: list[Fault]  # in the order of their records


def _with_defaults(config: MonitorConfig, stream: StreamName) -> StreamConfig:
    """The stream's settings with a source for every field."""
    settings: StreamConfig = getattr(config, stream)
    names = config.prediction_fields if stream == "predictions" else config.outcome_fields
    fields = {name: FieldSource.model_construct(path=name) for name in names}
    changes: dict[str, Any] = {}
    if config.side_by_side:  # both halves share the id and the time, and an evaluation table needs neither
        shared = config.predictions
        place = ["$position", "$index"] if shared.rows else ["$position"]
        fields["ts"] = shared.fields.get("ts", fields["ts"])
        # The time tells a row from the one that had its place before the file was rotated.
        by_place = ["id", {"join": [*place, fields["ts"].model_dump(exclude_unset=True)]}, {"join": place}]
        fields["id"] = shared.fields.get("id") or FieldSource.model_validate(by_place)
        for key in {"rows", "time_format", "time_zone", "format"} - settings.model_fields_set:
            if not (key.startswith("time") and "ts" in settings.fields and settings.fields["ts"] != fields["ts"]):
                changes[key] = getattr(shared, key)
    return settings.model_copy(update=changes | {"fields": fields | settings.fields})


class Decoder:
    """Turns each record of a stream into events, or into a fault that says why not."""

    def __init__(
        self, config: MonitorConfig, stream: StreamName, classes: list[str], registry: Registry | None, live: bool
    ) -> None:
        """New classes are added to `classes`. Unless `live`, an outcome without a time gets NEVER."""
        self._config = config
        self._stream = stream
        self._classes = classes
        self._live = live
        self._settings = _with_defaults(config, stream)
        self._zone = ZoneInfo(self._settings.time_zone)
        self.mapping = Mapping(self._settings, self._settings.fields, registry)

    def decode(self, chunk: Chunk, now: int, start: int = NEVER) -> Decoded:
        """May raise `Unavailable`, or `UserError` where the whole file cannot be read."""
        try:
            fields = self.mapping.fields(chunk)
        except UserError as error:
            raise UserError(f"{chunk.place(0).rsplit(' ', 2)[0]}: {error}") from None
        typed = Typed(fields, self.mapping.sources, self._classes)
        if self._stream == "outcomes" and self._config.side_by_side:
            unlabelled = np.logical_and.reduce([typed.absent(name) for name in self._config.task.outcome_fields])
            typed.faults.add(unlabelled & ~typed.withdrawn, IGNORED)
        typed.require("id")
        events = Table(key=typed.key("id"), ts=self._times(typed, chunk, now))
        typed.faults.add((events["ts"] < start) & (events["ts"] != NEVER), IGNORED)
        # The task's columns come last, so that a row which is rejected for any other reason adds no class.
        if self._stream == "predictions":
            shared = self._prediction_columns(typed)
            events |= self._config.task.read_predictions(typed) | shared
        else:
            events |= self._config.task.read_outcomes(typed)
        if typed.withdrawn.any():
            events["value"] = np.where(typed.withdrawn, WITHDRAWN, events["value"])
        faults = typed.faults
        kept = Table(events, record=typed.faults.records).where(typed.faults.good)
        records = kept.pop("record")
        events = Table({name: compacted(column) for name, column in kept.items()})
        return Decoded(fields.record_count, events, records, sorted(faults.found))

    def times(self, values: raw.Values) -> Array:
        return instants(values, self._settings.time_format, self._zone)

    def _time_advice(self, value: Any) -> str:
        if self._settings.time_format:
            return f"this does not fit the `time_format` {self._settings.time_format}"
        if isinstance(value, str) and DAY_AND_MONTH.match(value):
            return "the order of day and month is ambiguous. Set `time_format`, such as '%d/%m/%Y %H:%M'"
        return "expected ISO 8601 or an epoch time. For any other spelling, set `time_format`"

    def _times(self, typed: Typed, chunk: Chunk, now: int) -> Array:
        times = self.times(typed.values["ts"])
        typed.reject("ts", times < 0, self._time_advice)
        typed.reject("ts", times > now + DAY, "this is more than a day in the future")
        if self._stream == "predictions" and not self._may_lack_times(typed, chunk):
            typed.require("ts")
        elif (gaps := typed.absent("ts")).any():
            if chunk.envelopes:
                fallback = 1000 * np.array(chunk.timestamps(), np.int64)[typed.faults.records]
                fallback[(fallback <= 0) | (fallback > now + DAY)] = now
            elif self._live or self._stream == "predictions":
                fallback = np.array(now if self._live else min(1000 * chunk.timestamps()[0], now))
            else:
                fallback = np.array(NEVER)
            times = np.where(gaps, fallback, times)
        return times

    def _may_lack_times(self, typed: Typed, chunk: Chunk) -> bool:
        """An evaluation table may have no column of times. Where it has one, a row without is its total or a note."""
        has_column = chunk.format == "csv" and getattr(typed.values["ts"], "type", None) == pa.string()
        return self._config.side_by_side and "ts" not in self._config.predictions.fields and not has_column

    def _prediction_columns(self, typed: Typed) -> dict[str, Any]:
        version = typed.text("version")
        identity = raw.hashes(pa.array(version.names, pa.string())).take(version.codes)
        for field in self._config.distinct_by:
            identity = raw.mix(raw.mix(identity) ^ typed.key(field))
        weight = np.where(typed.absent("weight"), 1.0, typed.number("weight"))
        typed.reject("weight", (weight < 1e-9) | (weight > 1e9), "a weight lies between 1e-9 and 1e9")
        return {
            "variant": identity.astype(np.uint32),
            "version": version,
            "weight": weight,
            "censored": (typed.choice("censored", truth_of, "expected true or false") > 0).view(np.uint8),
            **{f"segment {segment.name}": _segment(typed, segment) for segment in self._config.segments},
        }


def _segment(typed: Typed, segment: Segment) -> Coded:
    if segment.bands:
        numbers = typed.number(segment.fields[0])
        edges = [f"{edge:.15g}" for edge in segment.bands]
        names = [f"< {edges[0]}", *(f"{a} to {b}" for a, b in pairwise(edges)), f">= {edges[-1]}", MISSING]
        return Coded(
            np.where(np.isnan(numbers), len(names) - 1, np.searchsorted(segment.bands, numbers, "right")), names
        )
    first, *others = (typed.text(field) for field in segment.fields)
    values = Coded(first.codes, [name or MISSING for name in first.names])
    for other in others:
        pairs, codes = dense_codes(values.codes.astype(np.int64) * len(other.names) + other.codes)
        split = (divmod(pair, len(other.names)) for pair in pairs.tolist())
        values = Coded(codes, [f"{values.names[a]} + {other.names[b] or MISSING}" for a, b in split])
    return values


def check_monitor(config: MonitorConfig, registry: Registry | None) -> None:
    """Raise what would only show once events are decoded: a missing extra or descriptor."""
    for stream in STREAMS:
        Decoder(config, stream, [], registry, live=True)
