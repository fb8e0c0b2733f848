"""The columns of one stream, and the roles that they have been given so far."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from scorewatch.errors import UserError
from scorewatch.sampling.profile import Column

Test = Callable[[Column], object]


@dataclass
class Roles:
    """A column gets at most one role."""

    stream: str
    columns: list[Column]
    taken: set[str]  # paths; shared by both streams where one record holds both halves
    fields: dict[str, Any] = field(default_factory=dict)  # as the config will have them
    time_format: str | None = None

    def free(self, fits: Test) -> list[Column]:
        return [column for column in self.columns if column.path not in self.taken and fits(column)]

    def best(self, hints: str, fits: Test) -> Column | None:
        """Of the free columns that fit, the one whose name is most like the hints."""
        return max(self.free(fits), key=lambda column: column.named(hints), default=None)

    def named(self, hints: str, fits: Test) -> Column | None:
        """The same, but only if its name is like a hint at all."""
        return self.best(hints, lambda column: column.named(hints) and fits(column))

    def give(self, role: str, column: Column | None) -> Column | None:
        if column:
            self.taken.add(column.path)
            if column.path != role:
                self.fields[role] = column.path
        return column

    def require(self, role: str, column: Column | None, what: str) -> Column:
        if column is None:
            raise self.missing(what)
        self.give(role, column)
        return column

    def missing(self, what: str) -> UserError:
        found = ", ".join(column.path for column in self.columns[:30])
        fix = "Give --task if the guess is wrong, or start from an example in config/"
        return UserError(f"Cannot tell which field of the {self.stream} is {what}. They have: {found}. {fix}.")


@dataclass
class Proposal:
    """A monitor's config as it is being guessed."""

    predictions: Roles
    outcomes: Roles
    task: str = ""
    hints: list[str] = field(default_factory=list)  # keys worth a look, which the draft has as comments
    settings: dict[str, tuple[Any, str]] = field(default_factory=dict)  # each with the reason for it
