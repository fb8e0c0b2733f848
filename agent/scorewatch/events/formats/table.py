"""Arrow tables, as Parquet gives them and CSV becomes."""

from collections.abc import Collection
from typing import Any
from uuid import UUID

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scorewatch.events.feature_paths import FeaturePaths, opened
from scorewatch.events.formats.records import Records
from scorewatch.events.paths import Route, Walk, heading, steps
from scorewatch.events.values import Values, absent, listed, pack, text_of
from scorewatch.sources.source import Chunk

_MAX_VECTOR_SIZE = 10_000


def _plain(values: Any, shortest: bool = True) -> Values:
    """A narrow float is read by its `shortest` spelling, so that a score of 0.7 meets a threshold of 0.7."""
    if values.type == pa.string():
        return values
    if pa.types.is_dictionary(values.type):
        values = values.dictionary_decode()
    kind = values.type
    if pa.types.is_large_string(kind) or pa.types.is_string_view(kind) or pa.types.is_decimal(kind):
        return values.cast(pa.string())
    if pa.types.is_floating(kind):
        if kind != pa.float64() and shortest:
            values = values.cast(pa.float32()).cast(pa.string())
        values = values.cast(pa.float64())
        gaps = np.isnan(values.to_numpy(zero_copy_only=False))  # NaN is how data frames write one
        return pc.if_else(gaps, None, values) if gaps.any() else values
    if pa.types.is_timestamp(kind) and kind.unit == "ns":
        return values.cast(pa.timestamp("us", kind.tz), safe=False)
    if pa.types.is_struct(kind) and set(kind.names) == {"type", "size", "indices", "values"}:
        return pack([row and _dense(row) for row in listed(values)])
    if pa.types.is_map(kind):
        return [row and {text_of(key): value for key, value in row.items()} for row in listed(values)]
    if pa.types.is_list(kind) and getattr(kind.value_type, "names", None) == ["key", "value"]:  # a map, through pandas
        return [row and {text_of(pair["key"]): pair["value"] for pair in row if pair} for row in listed(values)]
    if kind == pa.binary(16):
        return [row and (text_of(row) or str(UUID(bytes=row))) for row in listed(values)]
    if isinstance(kind, pa.BaseExtensionType) or pa.types.is_binary(kind):
        return listed(values)
    return values


def _dense(vector: dict[str, Any]) -> list[Any] | None:
    """One of Spark's vectors, which may leave out its zeros."""
    if vector["indices"] is None or not 0 < (vector["size"] or 0) <= _MAX_VECTOR_SIZE:
        return None if vector["indices"] else vector["values"]
    given = dict(zip(vector["indices"], vector["values"] or (), strict=False))
    return [given.get(index, 0.0) for index in range(vector["size"])]


def _survey(features: FeaturePaths, above: Route, columns: dict[str, Any]) -> None:
    """A column's first value stands for the others, unless it has keys of its own."""
    for name, values in columns.items():
        if not features.may_find((*above, name)):
            continue
        if pa.types.is_struct(values.type):
            _survey(features, (*above, name), dict(zip(values.type.names, values.flatten(), strict=True)))
            continue
        values = _plain(values, shortest=False)
        for first in (~absent(values)).nonzero()[0][:1].tolist():
            examples = listed(values[first : first + 1])
            features.survey([{name: examples[0]}], above)
            if isinstance(opened(examples[0]), dict | list) and features.may_find((*above, name)):
                features.survey(({name: value} for value in listed(values)), above)


def records_of(
    count: int, columns: dict[str, Any], paths: Collection[str] | None, features: FeaturePaths | None = None
) -> Records:
    by_heading = {heading(name): values for name, values in columns.items()}
    if features:
        _survey(features, (), columns)
    if paths is None:
        named = {name: listed(_plain(values)) for name, values in (by_heading | columns).items()}
        return Records(
            count, documents=[dict(zip(named, row, strict=True)) for row in zip(*named.values(), strict=True)]
        )
    walks: dict[Route, Walk] = {}

    def find(path: str) -> Values:
        route = (path,) if path in columns or heading(path) in by_heading else steps(path)
        first, *rest = route
        values = columns.get(str(first), by_heading.get(heading(str(first))))
        if values is None:
            return pa.nulls(count)
        while rest and pa.types.is_struct(values.type) and values.type.get_field_index(str(rest[0])) >= 0:
            values = pc.struct_field(values, [values.type.get_field_index(str(rest.pop(0)))])
        if not rest:
            return _plain(values, shortest=path in paths)
        above = route[: -len(rest)]
        if above not in walks:
            walks[above] = Walk(listed(_plain(values)))
        return pack(walks[above].at(tuple(rest)))

    return Records(count, {path: find(path) for path in (*paths, *(features.paths if features else ()))})


class Parquet:
    """Reads chunks that are already Arrow tables."""

    def __init__(self, paths: Collection[str] | None, features: FeaturePaths | None = None) -> None:
        self._paths = paths
        self._features = features

    def read(self, chunk: Chunk) -> Records:
        columns = dict(zip(chunk.data.schema.names, chunk.data.columns, strict=True))
        return records_of(len(chunk.data), columns, self._paths, self._features)
