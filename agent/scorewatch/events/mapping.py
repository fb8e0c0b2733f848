"""Finds each field's raw values in a chunk, as the stream's config says."""

import re
from collections.abc import Callable, Collection, Iterator
from functools import cache
from typing import Any, NamedTuple, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scorewatch.columns import Array
from scorewatch.config.expressions import evaluator
from scorewatch.config.labels import name_of
from scorewatch.config.stream import FieldSource, Format, Match, StreamConfig
from scorewatch.errors import Unavailable
from scorewatch.events import values as raw
from scorewatch.events.faults import IGNORED, Fault, Faults, masked
from scorewatch.events.feature_paths import FeaturePaths
from scorewatch.events.formats.json import Json
from scorewatch.events.formats.records import Records, column, column_of
from scorewatch.events.formats.table import Parquet
from scorewatch.events.ids import respelled
from scorewatch.events.paths import Walk, follow, heading, overlap, steps
from scorewatch.events.values import Values
from scorewatch.sources.packed import Packed
from scorewatch.sources.registry import Registry
from scorewatch.sources.source import MAX_RECORD_BYTES, Chunk, Envelope

MAX_ROWS_IN_RECORD = 10_000


class Reader(Protocol):
    def read(self, chunk: Chunk) -> Records: ...


def reader_for(
    kind: Format,
    paths: Collection[str] | None,
    mentioned: Collection[str],
    stream: StreamConfig,
    registry: Registry | None,
    features: FeaturePaths | None = None,
) -> Reader:
    """It gives columns for `paths`, or without any whole documents. A CSV header is found by the `mentioned` names."""
    if kind == "csv":
        from scorewatch.events.formats.csv import Csv

        return Csv(paths, mentioned, features)
    if kind in ("avro", "protobuf"):
        from scorewatch.events.formats.framed import Framed

        return Framed(None if features else paths, stream, registry)
    return (Json if kind == "json" else Parquet)(paths, features)


class Fields(NamedTuple):
    """The rows of a chunk that are meant for this stream."""

    record_count: int
    values: dict[str, Values]
    withdrawn: Array
    faults: Faults
    decimal_comma: bool
    features: dict[str, Values]  # by path: those that are named, and those that wildcards have found so far
    former_ids: Values | None = None  # composite ids with their parts as they were written, if that makes any differ


class Mapping:
    """A stream's filters and field sources, with a reader for each format that its files have."""

    def __init__(
        self,
        stream: StreamConfig,
        sources: dict[str, FieldSource],
        registry: Registry | None,
        features: FeaturePaths | None = None,
    ) -> None:
        self._stream = stream
        self._features = features
        self._watched = set(features.named if features else ())
        self.sources = sources
        self._registry = registry
        tests = [match.field for match in (*stream.where, *stream.withdraw)]
        parts = [part for source in (*sources.values(), *tests) for part in source.parts()]
        self._expressions = {text: evaluator(text) for text in (stream.rows, *(p.expr for p in parts)) if text}
        self._paths = dict.fromkeys(part.path for part in parts if part.path and not part.path.startswith("$")).keys()
        self.uses = cache(self._uses)
        self._readers: dict[Format, Reader] = {}
        self._reader(stream.format or "json")  # a missing extra or descriptor shows at the start

    def _reader(self, kind: Format) -> Reader:
        if kind not in self._readers:
            paths = None if self._expressions else self._paths  # an expression may look anywhere
            self._readers[kind] = reader_for(kind, paths, self._paths, self._stream, self._registry, self._features)
        return self._readers[kind]

    def _uses(self, route: tuple[str, ...], is_list: bool) -> bool:
        """Whether a table's column, or a part of one, may be read."""
        path = heading(".".join(route))
        if any(overlap(path, heading(own)) for own in self._paths):
            return True
        for text in self._expressions:  # which reaches a column by its name, unless it takes the whole record
            if heading(route[0]) in heading(text) or re.search(r"@|(?<!\[)\*", text):
                return True
        return self._features is not None and self._features.may_need(route, is_list)

    def fields(self, chunk: Chunk) -> Fields:
        reader = self._reader(chunk.format)
        if self._features and chunk.constants:
            self._features.survey([dict(chunk.constants)])
        records = reader.read(chunk)
        rows = _Rows(chunk, records, self._expressions, getattr(reader, "parse", None))
        nulls = chunk.data.nulls if isinstance(chunk.data, Packed) else None
        tombstones = np.zeros(records.count, bool) if nulls is None else nulls
        faults = Faults(rows.records)
        faults.good[: chunk.skip] = False
        faults.found = [f._replace(detail=masked(f.detail)) for f in records.faults if f.record >= chunk.skip]
        faults.good[[fault.record for fault in faults.found]] = False
        if self._stream.tombstones == "ignore":
            faults.add(tombstones, IGNORED)
        if self._stream.where:
            faults.add(~rows.match(self._stream.where) & ~tombstones, IGNORED)
        rows.keep(faults.good)
        if self._stream.rows:
            faults.found += rows.explode(self._expressions[self._stream.rows], tombstones)
        withdrawn = tombstones[rows.records]
        if self._stream.withdraw:
            withdrawn |= rows.match(self._stream.withdraw)
        found = faults.found
        faults = Faults(rows.records)
        faults.found = found
        values = {name: rows.values(source) for name, source in self.sources.items()}
        faults.add(rows.oversized, "too_large", lambda _: "a field is too large to repeat for each of its `rows`")
        former_ids = rows.values(self.sources["id"], as_written=True) if rows.respelled and "id" in values else None
        features = self._feature_values(rows, values)
        return Fields(records.count, values, withdrawn, faults, records.decimal_comma, features, former_ids)

    def _feature_values(self, rows: "_Rows", fields: dict[str, Values]) -> dict[str, Values]:
        """A path that a wildcard found counts from its first value in a row of this stream, not of another model's."""
        if not self._features:
            return {}
        found = rows.features(self._features)
        found |= {name: fields[name] for name in self._features.named if not isinstance(fields.get(name, {}), dict)}
        self._watched.update(path for path in found.keys() - self._watched if not raw.absent(found[path]).all())
        return {path: values for path, values in found.items() if path in self._watched}


class _Rows:
    """Evaluates field sources over the rows that remain of a chunk."""

    def __init__(
        self,
        chunk: Chunk,
        records: Records,
        expressions: dict[str, Callable[[Any], Any]],
        parse_key: Callable[[bytes], Any] | None,
    ) -> None:
        self._chunk = chunk
        self._expressions = expressions
        self._parse_key = parse_key
        self._columns = records.columns
        self._documents = records.documents
        self.records = np.arange(records.count)
        self.oversized = np.zeros(records.count, bool)
        self.respelled = False  # whether a part of some composite value has been
        self._constants = {heading(name): value for name, value in chunk.constants.items()}
        self._elements: list[tuple[int, Any]] | None = None  # the index and value of each row, once exploded
        if self._documents is not None:
            if chunk.constants:
                self._documents = [{**chunk.constants, **document} for document in self._documents]
            names = [n for n in ("$key", "$headers", "$timestamp", "$position") if any(n in e for e in expressions)]
            for name in names:
                beside = self._beside(name)
                self._documents = [d | {name: value} for d, value in zip(self._documents, beside, strict=True)]

    def keep(self, wanted: Array) -> None:
        if not wanted.all():
            rows = wanted.nonzero()[0]
            self.records = self.records[rows]
            self.oversized = self.oversized[rows]
            self._columns = {path: raw.take(values, rows) for path, values in self._columns.items()}
            self._documents = self._documents and raw.take(self._documents, rows)

    def explode(self, find_rows: Callable[[Any], Any], tombstones: Array) -> list[Fault]:
        """One row for each element that the expression finds in a record."""
        documents = []
        records = []
        faults = []
        self._elements = []
        for record, document in zip(self.records.tolist(), self._documents or (), strict=True):
            rows = [None] if tombstones[record] else find_rows(document)
            if not isinstance(rows, list):
                faults.append(Fault(record, "malformed", "the `rows` expression finds no list in this record"))
            elif len(rows) > MAX_ROWS_IN_RECORD:
                faults.append(Fault(record, "too_large", f"a record holds over {MAX_ROWS_IN_RECORD:,} rows"))
            else:
                documents += [document] * len(rows)
                self._elements += enumerate(rows)
                records += [record] * len(rows)
        self._documents = documents
        self.records = np.array(records, np.intp)
        self.oversized = np.zeros(len(records), bool)
        return faults

    def _each(self) -> Iterator[dict[str, Any]]:
        """Each row's document, valid until the next. Copying a record for each of its rows would square its size."""
        for place, document in enumerate(self._documents or ()):
            if self._elements:
                document["$index"], document["$row"] = self._elements[place]
            yield document

    def _bounded(self, values: list[Any]) -> list[Any]:
        """Leave out what, repeated for each row of a record, would outgrow the largest record."""
        if not self._elements:
            return values
        sizes = [len(value) if isinstance(value, str | bytes | list | dict) else 0 for value in values]
        large = (np.bincount(self.records, sizes) > MAX_RECORD_BYTES)[self.records]
        self.oversized |= large
        return [None if drop else value for drop, value in zip(large.tolist(), values, strict=True)]

    def features(self, features: FeaturePaths) -> dict[str, Values]:
        if self._documents is not None:
            features.survey(self._each())
        documents = Walk(self._documents or [])
        elements = Walk([{"$row": row} for _, row in self._elements or ()])
        found = {}
        for path in features.paths:
            first = str(steps(path)[0])
            if self._documents is None or (first.startswith("$") and first != "$row"):
                found[path] = self._at(path)
            else:
                walk = elements if first == "$row" and self._elements else documents
                found[path] = raw.pack(self._bounded(column(walk.at, path) or []))
        return found

    def match(self, matches: list[Match]) -> Array:
        holds = np.ones(len(self.records), bool)
        for match in matches:
            found = raw.coded(self.values(match.field))
            wanted = set(map(name_of, match.values))
            holds &= np.array([name_of(name) in wanted for name in found.names])[found.codes]
        return holds

    def values(self, source: FieldSource, as_written: bool = False) -> Values:
        values = self._unmapped(source, as_written)
        if source.map is None:
            return values
        found = raw.coded(values)
        mapped = {name_of(key).casefold(): to for key, to in source.map.items()}
        names = [mapped.get(name_of(name).casefold(), mapped.get("*", name) if name else None) for name in found.names]
        return pa.array(names, pa.string()).take(found.codes)

    def _unmapped(self, source: FieldSource, as_written: bool) -> Values:
        if source.constant is not None:
            return pa.repeat(source.constant, len(self.records))
        if source.expr:
            return raw.pack(self._bounded(list(map(self._expressions[source.expr], self._each()))))
        if source.join:
            written = [raw.identifiers(self.values(part, as_written)) for part in source.join]
            parts = written if as_written else list(map(respelled, written))
            self.respelled |= any(part is not each for part, each in zip(parts, written, strict=True))
            return pc.binary_join_element_wise(*(pc.if_else(raw.absent(p), None, p) for p in parts), source.separator)
        if source.columns:
            return {name: self.values(part) for name, part in source.columns.items()}
        if source.first:
            values = self.values(source.first[0], as_written)
            for fallback in source.first[1:]:
                if (gaps := raw.absent(values)).all():
                    values = self.values(fallback, as_written)
                elif gaps.any():
                    others = raw.listed(self.values(fallback, as_written))
                    choices = zip(gaps.tolist(), raw.listed(values), others, strict=True)
                    values = raw.pack([other if gap else value for gap, value, other in choices])
            return values
        return self._at(source.path or "")

    def _at(self, path: str) -> Values:
        first = str(steps(path)[0])
        if first == "$headers":  # header names may hold dots
            return raw.pack(self._bounded(follow(self._beside(first), (path.partition(".")[2].lower(),))))
        if first in ("$key", "$timestamp", "$position"):
            return raw.pack(self._bounded(follow(self._beside(first), steps(path)[1:])))
        if self._documents is None:
            values = self._columns.get(path, pa.nulls(len(self.records)))
            constant = self._constants.get(heading(path)) if self._constants else None
            return pa.repeat(constant, len(self.records)) if constant and raw.absent(values).all() else values
        return raw.pack(self._bounded(column_of(self._each, path)))

    def _beside(self, name: str) -> list[Any]:
        """What the source knows of each record besides its value."""
        chunk = self._chunk
        records = self.records.tolist()
        if name == "$position":
            return list(map(chunk.position or chunk.place, records))
        if name == "$timestamp":
            times = chunk.timestamps()
            return [times[record] for record in records] if chunk.envelopes else times * len(records)
        if chunk.envelopes is None:
            return [None] * len(records)
        envelopes = chunk.envelopes()
        found: list[Any]
        if name == "$headers":
            found = [{key.lower(): raw.text_of(value) for key, value in each.headers} for each in envelopes]
        else:
            found = [self._key(each) for each in envelopes]
        return [found[record] for record in records]

    def _key(self, envelope: Envelope) -> Any:
        key = envelope.key
        framing = dict(envelope.headers).get("__key_schema_id") or b""
        if key and (framing or key[0] < 2) and self._parse_key:  # a schema id comes after byte 0, and a GUID after 1
            try:
                return self._parse_key(framing + key)
            except Unavailable:
                raise
            except Exception:  # as for values; the row is then rejected for the field that it lacks
                return None
        return raw.text_of(key)
