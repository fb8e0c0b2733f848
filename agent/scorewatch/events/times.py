"""Times in their many spellings, to microseconds since 1970."""

import re
from datetime import UTC, date, datetime, time, tzinfo
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scorewatch.columns import Array
from scorewatch.events.values import Values, listed, numbers, text_of
from scorewatch.time import NEVER, SECOND, from_datetime

# 1980. A number that gives an earlier time is a date such as 20260302 or 202603021030, or no time at all.
_EARLIEST = 315_532_800 * SECOND
_MAX_LENGTH = 100
_YEAR_FIRST = re.compile(r"^(\d{4})[/.-](\d\d?)[/.-](\d\d?)(?:[T ]+(\d\d?):)?")
DAY_AND_MONTH = re.compile(r"\s*\d\d?[/.-]\d\d?[/.-]\d{2,4}")


def instants(values: Values, pattern: str | None, zone: tzinfo) -> Array:
    """NEVER where there is no time."""
    if not isinstance(values, list) and values.null_count == len(values):
        return np.full(len(values), NEVER)
    if not isinstance(values, list) and (pattern is None or pa.types.is_temporal(values.type)):
        if pa.types.is_integer(values.type) or pa.types.is_floating(values.type):
            return _from_epoch(numbers(values))
        # Arrow takes a column whose times all name a zone, or all do not.
        for kind in (pa.timestamp("ns", "UTC"), pa.timestamp("ns")):
            try:
                if values.type != pa.string():
                    kind = pa.timestamp("ns", getattr(values.type, "tz", None))
                values[:1].cast(kind)  # fails at once, where the whole column would fail row by row
                parsed = values.cast(kind)
                if kind.tz is None and str(zone) != "UTC":
                    parsed = pc.assume_timezone(parsed, str(zone))
                nanoseconds = parsed.cast(pa.int64())
                if not parsed.null_count:
                    exact: Array = nanoseconds.to_numpy() // 1000
                    return exact
                return np.where(parsed.is_null(), NEVER, nanoseconds.fill_null(0).to_numpy() // 1000)
            except pa.ArrowException:
                continue
        if (
            pattern is None
            and not np.isnan(numbers(values[:1])).any()
            and not np.isnan(epochs := numbers(values)).any()
        ):
            return _from_epoch(epochs)
    known: dict[Any, int] = {}
    raw = [value if isinstance(value, date) else text_of(value) or _large(value) for value in listed(values)]
    for value in set(raw):
        known[value] = _instant(value, pattern, zone)
    return np.array([known[value] for value in raw], np.int64)


def _large(value: Any) -> str | None:
    return repr(value) if isinstance(value, float) else None


def _from_epoch(epochs: Array) -> Array:
    """Seconds, milliseconds, microseconds or nanoseconds, told apart by size."""
    epochs = np.where((epochs > 0) & (epochs < 9e18), epochs, 0)
    scale = np.array([SECOND, 1e3, 1, 1e-3])[np.searchsorted([1e11, 1e14, 1e17], epochs, side="right")]
    times = np.rint(epochs * scale).astype(np.int64)
    return np.where(times >= _EARLIEST, times, NEVER)


def _instant(value: date | str | None, pattern: str | None, zone: tzinfo) -> int:
    try:
        if isinstance(value, date):
            return from_datetime(value if isinstance(value, datetime) else datetime.combine(value, time()), zone)
        text = (value or "").strip()
        if len(text) > _MAX_LENGTH:
            return NEVER
        if pattern:
            return from_datetime(datetime.strptime(text, pattern), zone)
        if not np.isnan(epoch := numbers([text])).any():
            return int(_from_epoch(epoch)[0])
        if text.upper().endswith(("UTC", "GMT", "Z")):
            text = re.sub(r"\s*(UTC|GMT|Z)$", "", text.upper())
            zone = UTC
        text = _YEAR_FIRST.sub(lambda m: f"{m[1]}-{m[2]:0>2}-{m[3]:0>2}" + (f"T{m[4]:0>2}:" if m[4] else ""), text)
        return from_datetime(datetime.fromisoformat(re.sub(r"\s+(?=[-+])|\[.+\]$", "", text)), zone)
    except (ValueError, OverflowError):
        return NEVER
