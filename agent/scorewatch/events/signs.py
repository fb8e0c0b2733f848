"""What records show of a stream being misread as a whole, though each may look sound alone."""

from typing import NamedTuple

import msgspec


class Suspicion(NamedTuple):
    """A way to misread a stream, which one row may refute but only many can show."""

    cause: str  # and what to do
    least: int = 2  # the supporting rows that make it sure, in files that are complete


class Signs(msgspec.Struct):
    """Counts of some rows. Each task says what to count."""

    supporting: dict[Suspicion, int] = {}  # since the last row that refuted it
    refuted: set[Suspicion] = set()
    classes: dict[str, int] = {}
    # By the class or range that a row's label or output lies in, such as "with `score` from 0.9".
    kept: dict[str, int] = {}
    rejected: dict[str, int] = {}

    def __bool__(self) -> bool:
        return bool(self.supporting or self.refuted or self.classes or self.kept or self.rejected)

    def add(self, later: "Signs") -> None:
        for suspicion in later.refuted:
            self.supporting.pop(suspicion, None)
        self.refuted |= later.refuted
        for suspicion, rows in later.supporting.items():
            self.supporting[suspicion] = self.supporting.get(suspicion, 0) + rows
        for own, other in (self.classes, later.classes), (self.kept, later.kept), (self.rejected, later.rejected):
            for name, rows in other.items():
                own[name] = own.get(name, 0) + rows

    def fade(self) -> None:
        """Halve the counts of classes and ranges, so that later rows weigh more and rare names are forgotten."""
        for counts in self.classes, self.kept, self.rejected:
            halves = {name: rows // 2 for name, rows in counts.items() if rows > 1}
            counts.clear()
            counts.update(halves)
