"""How far back a poll must look, so that no row is missed which commits after rows with later cursor values.

A row is visible at most `commit_delay` after its cursor value was set. So once a value has been seen, a query that
starts that much later finds every row below it, and no query after that one need look there. For a time it is known
sooner: a query that sees a time also sees every row that is older than it by the delay.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta, tzinfo
from decimal import Decimal
from typing import Any

from scorewatch.errors import UserError
from scorewatch.sources.source import Cursor
from scorewatch.time import SECOND

_FROM_TEXT: dict[type, Callable[[str], Any]] = {
    datetime: datetime.fromisoformat,
    date: date.fromisoformat,
    int: int,
    float: float,
    Decimal: Decimal,
    str: str,
}


def _saved(value: Any) -> list[str] | None:
    if value is None:
        return None
    return [next(kind.__name__ for kind in _FROM_TEXT if isinstance(value, kind)), str(value)]


def _restored(saved: list[str] | None) -> Any:
    return saved and next(parse for kind, parse in _FROM_TEXT.items() if kind.__name__ == saved[0])(saved[1])


def _is_after(value: Any, now: int, zone: tzinfo) -> bool:
    """Whether a cursor value is a time, also as text, that has not come yet."""
    if not isinstance(value, date | str):
        return False
    try:
        time = datetime.fromisoformat(str(value))
    except ValueError:
        return False
    return (time if time.tzinfo else time.replace(tzinfo=zone)) > datetime.fromtimestamp(now / SECOND, zone)


def highest(values: Sequence[Any], now: int, zone: tzinfo) -> Any:
    """Of values in the database's order, the last that counts. One in the future would hide all rows until then."""
    value = next((each for each in reversed(values) if each is not None and not _is_after(each, now, zone)), None)
    if value is not None and not isinstance(value, tuple(_FROM_TEXT)):
        raise UserError(f"its `cursor` holds a {type(value).__name__}. Choose a column of times or rising numbers")
    return value


@dataclass(frozen=True)
class Progress:
    """Every row below `floor` has been read. `mark` becomes the floor once it is old enough."""

    floor: Any = None
    mark: Any = None
    marked_at: int = 0

    @staticmethod
    def of(cursor: Cursor) -> "Progress":
        return Progress(_restored(cursor.get("floor")), _restored(cursor.get("mark")), cursor.get("marked_at", 0))

    @property
    def cursor(self) -> Cursor:
        return {"floor": _saved(self.floor), "mark": _saved(self.mark), "marked_at": self.marked_at}

    def reached(self, value: Any, commit_delay: int) -> "Progress":
        """A query from the floor has given all its rows up to this value."""
        if not isinstance(value, date):
            return self
        margin = timedelta(microseconds=commit_delay)
        if not isinstance(value, datetime):
            margin = timedelta(days=margin.days + 1)  # a date stands for any time of its day
        return self._raised_to(value - margin) if value.year > 1 else self

    def finished(self, value: Any, began: int, ended: int, commit_delay: int) -> "Progress":
        """A query from the floor has run to its end, and this was its highest value."""
        progress = self
        if self.mark is not None:
            if began < self.marked_at + commit_delay:
                return self
            progress = self._raised_to(self.mark)
        return Progress(progress.floor, value, ended)

    def _raised_to(self, value: Any) -> "Progress":
        # Only the database knows how it orders text, and a mark came from a query that began at the floor.
        higher = self.floor is None or isinstance(value, str) or value > self.floor
        return replace(self, floor=value) if higher else self
