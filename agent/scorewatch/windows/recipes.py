"""Which sums a pane has, and under which settings they were made.

A later release adds sums, and a changed setting changes what some mean. Each pane therefore names the recipes that its
rows were added under, and a sum that one of them lacks is absent from every period that the pane is in.
"""

import zlib
from typing import Any

import msgspec

from scorewatch.columns import Table
from scorewatch.config.monitor import MonitorConfig
from scorewatch.ledger.columns import labelled_columns

FORMAT_1_RECIPE = 0  # the number of the recipe that panes of state format 1 were made by
BY_DELAY = "by delay"  # stands for the panes that keep a day's labels by their delay
_LABELLING = ("horizon", "default_label")  # these decide which label each prediction has


class Recipe(msgspec.Struct, frozen=True):
    """The names of the sums that rows add to, and the settings that shape them."""

    sums: list[str]
    settings: dict[str, Any]

    @property
    def number(self) -> int:

        return zlib.crc32(msgspec.json.encode(self, order="sorted")) + FORMAT_1_RECIPE + 1


class Recipes:
    """The present recipe, and what each earlier one lacks beside it."""

    def __init__(self, config: MonitorConfig, known: dict[int, Recipe]) -> None:
        """The present recipe is added to `known`."""
        task = config.task
        row = Table({name: column.filled(1) for name, column in labelled_columns(task).items()})
        served = task.reading_type.served(task, row).names
        labelled = task.reading_type.labelled(task, row).names | {BY_DELAY}
        settings = task.shaping_values() | {"horizon": config.horizon, "default_label": task.default_label}
        self._present = Recipe(sorted(served | labelled), settings)
        self._shaped = dict.fromkeys(_LABELLING, labelled - served)
        for key, stems in task.shaping.items():
            self._shaped[key] = {name for name in self._present.sums if name.startswith(stems)}
        self._known = known
        self._lacking: dict[int, frozenset[str]] = {}
        self.present = frozenset([self._present.number])
        known[self._present.number] = self._present

    def lacking(self, numbers: frozenset[int]) -> frozenset[str]:
        """The sums that are not whole in panes of these recipes."""
        if numbers <= self.present:
            return frozenset()
        return frozenset().union(*map(self._lacked_by, numbers))

    def changes_since(self, number: int) -> list[tuple[str, Any, Any]]:
        """Each setting that differs from an earlier recipe's, with its value then and now."""
        before = self._known[number].settings
        return [
            (key, before.get(key), value) for key, value in self._present.settings.items() if before.get(key) != value
        ]

    def _lacked_by(self, number: int) -> frozenset[str]:
        if number not in self._lacking:
            recipe = self._known[number]
            lacking = set(self._present.sums) - set(recipe.sums)
            for key, _, _ in self.changes_since(number):
                lacking |= self._shaped[key]
            self._lacking[number] = frozenset(lacking)
        return self._lacking[number]
