"""Instants and durations, which are integer microseconds everywhere, and their spellings."""

import re
import time
from datetime import UTC, datetime, timedelta, tzinfo

from scorewatch.errors import UserError

SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
# Far outside any real time, yet safe to add to and subtract from one another in int64.
NEVER = -(1 << 60)
FOREVER = 1 << 59

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_UNITS = {"w": 7 * DAY, "d": DAY, "h": HOUR, "m": MINUTE, "s": SECOND}
_PART = re.compile(r"(\d+(?:\.\d+)?) ?([wdhms]) ?")


def wall_clock() -> int:
    return time.time_ns() // 1000


def floor(instant: int, step: int) -> int:
    return instant - instant % step


def ceil(instant: int, step: int) -> int:
    return -floor(-instant, step)


def parse_duration(text: object) -> int:
    """
    >>> parse_duration("1h30m") // MINUTE
    90
    """
    if text in (0, "0"):
        return 0
    if not isinstance(text, str) or not text or _PART.sub("", text):
        raise ValueError(f"{text!r} is not a duration. Write a number and a unit, such as 30s, 15m, 2h or 45d")
    duration = round(sum(float(number) * _UNITS[unit] for number, unit in _PART.findall(text)))
    if duration > 36_500 * DAY:
        raise ValueError(f"{text} is longer than 100 years")
    return duration


def duration_text(duration: int) -> str:
    """The exact spelling used in configs and labels."""
    unit = next((unit for unit in "dhm" if duration % _UNITS[unit] == 0), "s")
    return f"{duration / _UNITS[unit]:g}{unit}"


def duration_words(duration: float) -> str:
    """A rounded spelling for sentences."""
    for size, word in ((DAY, "days"), (HOUR, "hours"), (MINUTE, "minutes")):
        if duration >= 1.5 * size:
            return f"{duration / size:.0f} {word}"
    return f"{duration / SECOND:.0f} seconds"


def from_datetime(moment: datetime, zone: tzinfo = UTC) -> int:
    return ((moment if moment.tzinfo else moment.replace(tzinfo=zone)) - _EPOCH) // timedelta(microseconds=1)


def parse_instant(text: object) -> int:
    try:
        return from_datetime(datetime.fromisoformat(str(text)))
    except ValueError:
        raise ValueError(f"{str(text)!r} is not a time. Write it like 2026-03-02 or 2026-03-02T10:00:00Z") from None


def instant_text(instant: int, pattern: str = "%Y-%m-%dT%H:%M:%SZ") -> str:
    return (_EPOCH + timedelta(microseconds=instant)).strftime(pattern)


def date_text(instant: int) -> str:
    return instant_text(instant, "%Y-%m-%d")


def minute_text(instant: int) -> str:
    return instant_text(instant, "%Y-%m-%d %H:%M UTC")


def whole_days(start: str | None, end: str | None) -> tuple[int | None, int | None]:
    """The start of the first day and the end of the last, in UTC."""
    try:
        first, last = (None if text is None else floor(parse_instant(text), DAY) for text in (start, end))
    except ValueError as error:
        raise UserError(f"{error}.") from None
    if first is not None and last is not None and last < first:
        raise UserError("The period ends before it starts.")
    return first, None if last is None else last + DAY
