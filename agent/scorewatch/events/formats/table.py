"""Arrow tables, as Parquet gives them and CSV becomes."""

from collections.abc import Collection
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from scorewatch.events.formats.records import Records
from scorewatch.events.paths import follow, steps
from scorewatch.events.values import Values, listed, pack, text_of
from scorewatch.sources.source import Chunk


def heading(name: str) -> str:
    """Headers match whatever their case and padding, and a space is an underscore."""
    return "_".join(name.replace("\ufeff", "").casefold().split())


def _plain(values: Any) -> Values:
    if pa.types.is_dictionary(values.type):
        values = values.dictionary_decode()
    kind = values.type
    if pa.types.is_large_string(kind) or pa.types.is_string_view(kind) or pa.types.is_decimal(kind):
        return values.cast(pa.string())
    if pa.types.is_floating(kind):
        if kind != pa.float64():  # by its shortest spelling, so that a score of 0.7 meets a threshold of 0.7
            values = values.cast(pa.float32()).cast(pa.string()).cast(pa.float64())
        return pc.if_else(pc.is_nan(values), None, values)  # NaN is how data frames write a gap
    if pa.types.is_timestamp(kind) and kind.unit == "ns":
        return values.cast(pa.timestamp("us", kind.tz), safe=False)
    if pa.types.is_map(kind):
        return [None if pairs is None else {text_of(key): value for key, value in pairs} for pairs in listed(values)]
    if isinstance(kind, pa.BaseExtensionType) or pa.types.is_binary(kind):
        return listed(values)
    return values


def records_of(count: int, columns: dict[str, Any], paths: Collection[str] | None) -> Records:
    by_heading = {heading(name): values for name, values in columns.items()}
    if paths is None:
        named = {name: listed(_plain(values)) for name, values in (by_heading | columns).items()}
        return Records(
            count, documents=[dict(zip(named, row, strict=True)) for row in zip(*named.values(), strict=True)]
        )

    def find(path: str) -> Values:
        whole = path in columns or heading(path) in by_heading
        first, *rest = (path,) if whole else steps(path)
        values = columns.get(str(first), by_heading.get(heading(str(first)), pa.nulls(count)))
        while rest and pa.types.is_struct(values.type) and values.type.get_field_index(str(rest[0])) >= 0:
            values = pc.struct_field(values, rest.pop(0))
        return pack(follow(listed(_plain(values)), tuple(rest))) if rest else _plain(values)

    return Records(count, {path: find(path) for path in paths})


class Parquet:
    """Reads chunks that are already Arrow tables."""

    def __init__(self, paths: Collection[str] | None) -> None:
        self._paths = paths

    def read(self, chunk: Chunk) -> Records:
        return records_of(
            len(chunk.data), dict(zip(chunk.data.schema.names, chunk.data.columns, strict=True)), self._paths
        )
