"""The columns of one stream, and the roles that they have been given so far."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from scorewatch.errors import UserError, did_you_mean
from scorewatch.events.paths import heading
from scorewatch.sampling.profile import Column

Test = Callable[[Column], object]
_MAX_LISTED = 8


def listed_paths(columns: Iterable[Column]) -> str:
    paths = [f"`{path}`" for path in dict.fromkeys(column.path for column in columns)]
    if len(paths) > _MAX_LISTED:
        paths[_MAX_LISTED:] = [f"{len(paths) - _MAX_LISTED} more"]
    return " or ".join(filter(None, [", ".join(paths[:-1]), *paths[-1:]]))


@dataclass
class Roles:
    """A column gets at most one role."""

    stream: str
    columns: list[Column]
    taken: set[str] = field(default_factory=set)  # paths; shared by both streams where one record holds both halves
    fields: dict[str, Any] = field(default_factory=dict)  # as the config will have them
    time_format: str | None = None
    told: dict[str, Column] = field(default_factory=dict)  # the "id", "time", "output" or "label" that the user named
    output: Column | None = None  # the model's, which goes before any other column that fits a role
    rivals: list[Column] = field(default_factory=list)  # that may be the output instead, or another model's
    answered: list[int] = field(default_factory=list)  # the rows that have an outcome
    doubts: list[str] = field(default_factory=list)

    def tell(self, role: str, path: str) -> None:
        for column in self.columns:
            if heading(column.path) == heading(path):
                self.told[role] = column
                return
        paths = [column.path for column in self.columns]
        raise UserError(f"The {self.stream} have no column `{path}` with a value. {did_you_mean(path, paths)}")

    def take_all_of(self, whole: Column) -> None:
        self.taken |= {column.path for column in self.columns if f"{column.path}.".startswith(f"{whole.path}.")}

    def free(self, fits: Test) -> list[Column]:
        return [column for column in self.columns if column.path not in self.taken and fits(column)]

    def best(self, hints: str, fits: Test) -> Column | None:
        """Of the free columns that fit, the one whose name is most like the hints."""
        return max(self.free(fits), key=lambda column: (column is self.output, column.named(hints)), default=None)

    def named(self, hints: str, fits: Test) -> Column | None:
        """The same, but only if its name is like a hint at all."""
        return self.best(hints, lambda column: (column is self.output or column.named(hints)) and fits(column))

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
        option = "--output-column" if self.stream == "predictions" else "--label-column"
        found = f"Cannot tell which column of the {self.stream} is {what}"
        fix = f"Name it with {option}, give --task, or start from an example in config/"
        return UserError(f"{found}. It may be {listed_paths(self.free(bool)) or 'missing'}. {fix}.")


@dataclass
class Proposal:
    """A monitor's config as it is being guessed."""

    predictions: Roles
    outcomes: Roles
    task: str = ""
    hints: list[str] = field(default_factory=list)  # keys worth a look, which the draft has as comments
    settings: dict[str, tuple[Any, str]] = field(default_factory=dict)  # each with the reason for it
