"""The tables that Python callers give, written as Parquet so that they are read just as files are."""

from pathlib import Path
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from scorewatch.client import plain
from scorewatch.errors import UserError

_LOOKED_AT = 100  # rows, to tell maps from objects with fixed keys


def write_table(data: Any, path: Path) -> list[str]:
    """Returns the names of its columns."""
    try:
        table = _as_arrow(data)
        pq.write_table(table, path, compression="none", use_dictionary=False, write_statistics=False)
    except (pa.ArrowException, TypeError, ValueError) as error:
        found = f"This {type(data).__name__} could not be read as a table ({error})."
        raise UserError(f"{found} Give a pandas or Polars DataFrame, an Arrow table or a path.") from None
    return list(table.column_names)


def _as_arrow(data: Any) -> pa.Table:
    if hasattr(data, "select_dtypes"):
        return _from_pandas(data)
    if hasattr(data, "collect"):  # a lazy frame of Polars
        data = data.collect()
    return pa.table(data.to_arrow() if hasattr(data, "to_arrow") else data)


def _from_pandas(frame: Any) -> pa.Table:
    """A named index counts as a column."""
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    frame = frame.reset_index(levels) if levels else frame
    return pa.table({str(name): _column(column) for name, column in frame.items()})


def _column(column: Any) -> Any:
    """What Arrow has no plain type for is read as text, as it would be from CSV."""
    kind = str(getattr(column.dtype, "categories", column).dtype)
    if kind.startswith("period"):
        return pa.array(column.astype(kind).dt.to_timestamp(), from_pandas=True)
    if kind.startswith("interval"):
        return _as_text(column)
    if kind == "object" and _holds_maps(column):  # Arrow would make a column of every key
        encode = msgspec.json.Encoder(enc_hook=plain).encode
        return pa.array([encode(each).decode() if isinstance(each, dict | list) else None for each in column])
    try:
        return pa.array(column, from_pandas=True)
    except (pa.ArrowInvalid, pa.ArrowTypeError):  # mixed types
        return _as_text(column)


def _as_text(column: Any) -> Any:
    return pa.array(column.astype("string"), from_pandas=True)


def _holds_maps(column: Any) -> bool:
    first = column.dropna().head(_LOOKED_AT).tolist()
    if not first or not all(isinstance(each, dict) for each in first):
        return False
    return not first[0] or any(each.keys() != first[0].keys() for each in first)
