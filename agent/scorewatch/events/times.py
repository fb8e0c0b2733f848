"""Times in their many spellings, to microseconds since 1970."""

import re
from contextlib import suppress
from datetime import date, datetime, time, tzinfo
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scorewatch.columns import Array
from scorewatch.events.values import Values, listed, numbers, text_of
from scorewatch.events.zones import ENDS_IN_A_NAME, NAME, zone_named
from scorewatch.time import NEVER, SECOND, from_datetime

# 1980. A number that gives an earlier time is a date such as 20260302 or 202603021030, or no time at all.
_EARLIEST = 315_532_800 * SECOND
_MAX_LENGTH = 100
_YEAR_FIRST = re.compile(r"^(\d{4})[/.-](\d\d?)[/.-](\d\d?)(?:[T ]+(\d\d?):)?")
# An offset says all, whatever follows it: Java adds the zone, and Go its abbreviation and a monotonic clock.
_OFFSET_AND_NAME = r"(:\d\d(?:[.,]\d+)?) ?(Z|[-+]\d\d(?::?\d\d)?)(?: ?\[.+\]| [\w/+-]+(?: m=[-+][\d.]+)?)?$"
DAY_AND_MONTH = re.compile(r"\s*\d\d?[/.-]\d\d?[/.-]\d{2,4}")


def instants(values: Values, pattern: str | None, zone: tzinfo) -> Array:
    """NEVER where there is no time."""
    if not isinstance(values, list) and values.null_count == len(values):
        return np.full(len(values), NEVER)
    if not isinstance(values, list) and (pattern is None or pa.types.is_temporal(values.type)):
        if pa.types.is_integer(values.type) or pa.types.is_floating(values.type):
            return _from_epoch(numbers(values))
        if (times := _by_arrow(values, zone)) is not None:
            return times
        if values.type == pa.string() and (times := _by_arrow(_with_bare_offsets(values), zone)) is not None:
            return times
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


def _by_arrow(values: Any, zone: tzinfo) -> Array | None:
    """Arrow takes a column whose times all have an offset, or all do not."""
    for kind in (pa.timestamp("ns", "UTC"), pa.timestamp("ns")):
        with suppress(pa.ArrowException):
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
    return None


def _with_bare_offsets(strings: Any) -> Any:
    if ":" not in (strings[0].as_py() or ""):
        return strings
    return pc.replace_substring_regex(pc.replace_substring_regex(strings, _OFFSET_AND_NAME, r"\1\2"), " UTC$", "Z")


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
            return from_datetime(_by_pattern(text, pattern, zone), zone)
        if ":" not in text and not np.isnan(epoch := numbers([text])).any():
            return int(_from_epoch(epoch)[0])
        return from_datetime(_like_iso(text, zone), zone)
    except (ValueError, OverflowError):
        return NEVER


def _in_zone(moment: datetime, name: str, usual: tzinfo) -> datetime:
    return moment if moment.tzinfo else moment.replace(tzinfo=zone_named(name, moment, usual))


def _by_pattern(text: str, pattern: str, zone: tzinfo) -> datetime:
    """strptime knows few names for %Z, and makes nothing of them."""
    names = re.findall(rf"(?<![A-Za-z])(?:{NAME})", text) if "%Z" in pattern else []
    if not names:
        return datetime.strptime(text, pattern)
    return _in_zone(datetime.strptime(text, pattern.replace("%Z", names[-1])), names[-1], zone)


def _like_iso(text: str, zone: tzinfo) -> datetime:
    text = re.sub(r"(utc|gmt|z)$", lambda found: found[0].upper(), text)
    text = re.sub(r"\s*(?:UTC|GMT)([-+])(\d\d?)(:?\d\d)?$", lambda m: f"{m[1]}{m[2]:0>2}{m[3] or ''}", text)
    text = re.sub(_OFFSET_AND_NAME, r"\1\2", text)
    named = ENDS_IN_A_NAME.search(text)
    text = text[: named.start() + 1] if named else text
    text = _YEAR_FIRST.sub(lambda m: f"{m[1]}-{m[2]:0>2}-{m[3]:0>2}" + (f"T{m[4]:0>2}:" if m[4] else ""), text)
    moment = datetime.fromisoformat(re.sub(r"\s+(?=[-+])", "", text))
    return _in_zone(moment, named[1], zone) if named else moment
