"""One stream's chunks to tables of events."""

import re
import zlib
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa

from scorewatch.columns import Array, Coded, Table, compacted, constant, dense_codes
from scorewatch.config.labels import category_of, truth_of
from scorewatch.config.monitor import MonitorConfig, Segment
from scorewatch.config.stream import STREAMS, FieldSource, StreamConfig, StreamName
from scorewatch.errors import UserError
from scorewatch.events import values as raw
from scorewatch.events.faults import IGNORED, NOT_UTF8, Fault
from scorewatch.events.feature_columns import feature_columns
from scorewatch.events.feature_paths import FeaturePaths
from scorewatch.events.mapping import Mapping
from scorewatch.events.signs import Signs, Suspicion
from scorewatch.events.times import DAY_AND_MONTH, instants
from scorewatch.events.typed import Typed
from scorewatch.events.zones import ENDS_IN_A_NAME
from scorewatch.ledger.columns import FIRST_FILE, STAMPED
from scorewatch.sources.registry import Registry
from scorewatch.sources.source import Chunk
from scorewatch.time import DAY, NEVER

_OTHER_ENCODING = Suspicion(f"Every row with a letter beyond ASCII is rejected, as the file {NOT_UTF8}")
_UTF8_LETTER = re.compile(rb"[\xc2-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}")
_PLACE_BITS = 40  # of a revision, for the line or offset
MISSING = "(missing)"
WITHDRAWN = np.inf  # as an outcome's value; it is larger than any other, so it wins a tie


class Decoded(NamedTuple):
    record_count: int
    events: Table
    records: Array  # the record that each event came from
    faults: list[Fault]  # in the order of their records
    signs: Signs | None = None


def _with_defaults(config: MonitorConfig, stream: StreamName, settings: StreamConfig) -> StreamConfig:
    """A source's settings with a way to find every field."""
    names = config.prediction_fields if stream == "predictions" else config.outcome_fields
    fields = {name: FieldSource.model_construct(path=name) for name in names}
    changes: dict[str, Any] = {}
    shared = config.beside(settings)
    if shared:  # both halves share the id and the time, and an evaluation table needs neither
        place = ["$position", "$index"] if shared.rows else ["$position"]
        fields["ts"] = shared.fields.get("ts", fields["ts"])
        # The time tells a row from the one that had its place before the file was rotated.
        by_place = ["id", {"join": [*place, _as_written(fields["ts"])]}, {"join": place}]
        fields["id"] = shared.fields.get("id") or FieldSource.model_validate(by_place)
        for key in {"rows", "time_format", "time_zone", "format"} - settings.model_fields_set:
            if not (key.startswith("time") and "ts" in settings.fields and settings.fields["ts"] != fields["ts"]):
                changes[key] = getattr(shared, key)
    fields |= settings.fields
    if shared and config.distinct_by and all(map(config.beside, config.outcomes)):  # so each row keeps its own label
        apart = [[_as_written(shared.fields.get(name, name)), {"constant": MISSING}] for name in config.distinct_by]
        fields["id"] = FieldSource.model_validate({"join": [_as_written(fields["id"]), *apart]})
    return settings.model_copy(update=changes | {"fields": fields})


def _as_written(source: FieldSource | str) -> Any:
    return source if isinstance(source, str) else source.model_dump(exclude_unset=True)


def _no_features(config: MonitorConfig, predictions: StreamConfig) -> list[str]:
    """The paths that are not the model's inputs: what says which prediction this is, the output, and the label."""
    names = ["id", "ts", "version", "weight", "censored", *config.task.prediction_fields]
    sources = [predictions.fields[name] for name in names]
    for outcomes in config.outcomes:
        if outcomes.place == predictions.place and not outcomes.http:
            sources += _with_defaults(config, "outcomes", outcomes).fields.values()
    return [config.task.outcome_fields[0], *(path for source in sources for path in source.paths())]


class Decoder:
    """Turns each record of a stream into events, or into a fault that says why not."""

    def __init__(
        self,
        config: MonitorConfig,
        stream: StreamName,
        source: StreamConfig,
        classes: list[str],
        registry: Registry | None,
    ) -> None:
        """New classes are added to `classes`."""
        self._config = config
        self._stream = stream
        self._classes = classes
        self._beside = config.beside(source)
        self._settings = _with_defaults(config, stream, source)
        self._zone = ZoneInfo(self._settings.time_zone)
        features = None
        if stream == "predictions" and config.features:
            features = FeaturePaths(config.features, _no_features(config, self._settings))
        self.mapping = Mapping(self._settings, self._settings.fields, registry, features)

    def decode(self, chunk: Chunk, now: int, start: int = NEVER) -> Decoded:
        """May raise `Unavailable`, or `UserError` where the whole file cannot be read."""
        try:
            fields = self.mapping.fields(chunk)
        except UserError as error:
            raise UserError(f"{chunk.file}: {error}") from None
        typed = Typed(fields, self.mapping.sources, self._classes)
        if self._settings.files and fields.faults.found:
            _suspect_encoding(typed, chunk)
        if self._stream == "outcomes" and self._beside:
            unlabelled = np.logical_and.reduce([typed.absent(name) for name in self._config.task.outcome_fields])
            typed.faults.add(unlabelled & ~typed.withdrawn, IGNORED)
        typed.require("id")
        events = Table(typed.id_columns() | self._time_columns(typed, chunk, now))
        typed.faults.add(events["ts"] < start, IGNORED)
        # The task's columns come last, so that a row which is rejected for any other reason adds no class.
        if self._stream == "predictions":
            shared = self._prediction_columns(typed)
            events |= self._config.task.read_predictions(typed) | shared
            events |= feature_columns(fields.features, fields.decimal_comma)
        else:
            events |= self._config.task.read_outcomes(typed) | self._revision_column(typed, chunk)
        if typed.withdrawn.any():
            events["value"] = np.where(typed.withdrawn, WITHDRAWN, events["value"])
        faults = typed.faults
        kept = Table(events, record=typed.faults.records).where(typed.faults.good)
        records = kept.pop("record")
        events = Table({name: compacted(column) for name, column in kept.items()})
        task = self._config.task
        signs = typed.signs((task.prediction_fields if self._stream == "predictions" else task.outcome_fields)[0])
        return Decoded(fields.record_count, events, records, sorted(faults.found), signs)

    def times(self, values: raw.Values) -> Array:
        return instants(values, self._settings.time_format, self._zone)

    def _time_advice(self, value: Any) -> str:
        if self._settings.time_format:
            return f"this does not fit the `time_format` {self._settings.time_format}"
        if isinstance(value, str) and DAY_AND_MONTH.match(value):
            return "the order of day and month is ambiguous. Set `time_format`, such as '%d/%m/%Y %H:%M'"
        if isinstance(value, str) and ENDS_IN_A_NAME.search(value[-40:]) and not value.endswith(("M", "Z", "UTC")):
            return "if it ends in a zone's abbreviation, that may mean several. Set `time_zone`, or else `time_format`"
        return "expected ISO 8601 or an epoch time. For any other spelling, set `time_format`"

    def _time_columns(self, typed: Typed, chunk: Chunk, now: int) -> dict[str, Array]:
        """An event without a time is dated by what is known of its record. The ledger's columns say how."""
        times = self.times(typed.values["ts"])
        typed.reject("ts", times < 0, self._time_advice)
        typed.reject("ts", times > now + DAY, "this is more than a day in the future")
        if self._stream == "predictions" and not self._may_lack_times(typed, chunk):
            typed.require("ts")
            return {"ts": times}
        untimed = typed.absent("ts")
        if not untimed.any():
            return {"ts": times}
        stamps = 1000 * np.array(chunk.timestamps(), np.int64)
        if chunk.envelopes:
            stamps = stamps[typed.faults.records]
        stamps = np.where((stamps <= 0) | (stamps > now + DAY), now, stamps)
        if self._stream == "predictions":
            return {"ts": np.where(untimed, stamps, times)}
        if chunk.envelopes:
            return {"ts": np.where(untimed, stamps, times), "origin": untimed * np.uint32(STAMPED)}
        return {
            "ts": np.where(untimed, now, times),
            "origin": untimed * np.uint32(max(zlib.crc32(chunk.file.encode()), FIRST_FILE)),
            "written": untimed * stamps,
            "line": (untimed * (chunk.first_line + typed.faults.records)).astype(np.uint32),
        }

    def _revision_column(self, typed: Typed, chunk: Chunk) -> dict[str, Array]:
        revision = np.int64(chunk.revision << _PLACE_BITS)
        if self._settings.ties == "later":
            return {"revision": revision + chunk.first_line + typed.faults.records}
        return {"revision": constant(revision, typed.size)} if revision else {}

    def _may_lack_times(self, typed: Typed, chunk: Chunk) -> bool:
        """An evaluation table may have no column of times. Where it has one, a row without is its total or a note."""
        has_column = chunk.format == "csv" and getattr(typed.values["ts"], "type", None) == pa.string()
        has_column |= bool(self._settings.files) and not typed.absent("ts").all()
        return self._beside is not None and "ts" not in self._beside.fields and not has_column

    def _prediction_columns(self, typed: Typed) -> dict[str, Any]:
        written = typed.text("version")
        version = Coded(written.codes, [name.strip() for name in written.names])
        identity = _version_hashes(tuple(version.names)).take(version.codes)
        for field in self._config.distinct_by:
            identity = raw.mix(raw.mix(identity) ^ typed.written_key(field))
        weight = np.where(typed.absent("weight"), 1.0, typed.number("weight"))
        typed.reject("weight", (weight < 1e-9) | (weight > 1e9), "a weight lies between 1e-9 and 1e9")
        return {
            "variant": identity.astype(np.uint32),
            "version": version,
            "weight": weight,
            "censored": (typed.choice("censored", truth_of, "expected true or false") > 0).view(np.uint8),
            **{f"segment {segment.name}": _segment(typed, segment) for segment in self._config.segments},
        }


@lru_cache(16)
def _version_hashes(names: tuple[str, ...]) -> Array:
    """Chunk after chunk has the same few."""
    return raw.hashes(pa.array(names, pa.string()))


def _suspect_encoding(typed: Typed, chunk: Chunk) -> None:
    """The rows that have accents are no fair sample, so they cannot just be left out."""
    garbled = sum(fault.detail.endswith(NOT_UTF8) for fault in typed.faults.found)
    if garbled:
        typed.suspect(_OTHER_ENCODING, garbled, refuted=bool(_UTF8_LETTER.search(chunk.data.text)))


def _segment(typed: Typed, segment: Segment) -> Coded:
    if segment.bands:
        numbers = typed.number(segment.fields[0])
        edges = [f"{edge:.15g}" for edge in segment.bands]
        names = [f"< {edges[0]}", *(f"{a} to {b}" for a, b in pairwise(edges)), f">= {edges[-1]}", MISSING]
        return Coded(
            np.where(np.isnan(numbers), len(names) - 1, np.searchsorted(segment.bands, numbers, "right")), names
        )
    texts = (typed.text(field) for field in segment.fields)
    first, *others = (Coded(text.codes, list(map(category_of, text.names))) for text in texts)
    values = Coded(first.codes, [name or MISSING for name in first.names])
    for other in others:
        pairs, codes = dense_codes(values.codes.astype(np.int64) * len(other.names) + other.codes)
        split = (divmod(pair, len(other.names)) for pair in pairs.tolist())
        values = Coded(codes, [f"{values.names[a]} + {other.names[b] or MISSING}" for a, b in split])
    return values


def check_monitor(config: MonitorConfig, registry: Registry | None) -> None:
    """Raise what would only show once events are decoded: a missing extra or descriptor."""
    for stream in STREAMS:
        for source in config.sources(stream):
            Decoder(config, stream, source, [], registry)
