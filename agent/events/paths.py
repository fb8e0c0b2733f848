"""Plain paths into a record, such as `outputs[0].data`, and the JMESPath expressions that do the rest."""

import base64
import csv
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

import jmespath
import msgspec
from jmespath.functions import Functions, signature

UNREADABLE = (ValueError, RecursionError, OverflowError)  # msgspec's and Unicode's errors are ValueErrors
_STEP = re.compile(r"\[(-?\d+)\]|([^.\[]+)")


@cache
def steps(path: str) -> tuple[str | int, ...]:
    return tuple(int(index) if index else name for index, name in _STEP.findall(path)) or (path,)


def unwrap(value: Any) -> Any:
    """What a string holds: JSON, or else one row of CSV."""
    if not isinstance(value, str | bytes):
        return value
    with suppress(*UNREADABLE):
        if isinstance(inner := msgspec.json.decode(value), dict | list):
            return inner
    with suppress(*UNREADABLE, csv.Error):
        return next(csv.reader([(value if isinstance(value, str) else value.decode()).strip()]))
    return None


def _step(value: Any, step: str | int) -> Any:
    value = unwrap(value)
    if isinstance(value, dict):
        return value.get(step if isinstance(step, str) else str(step))
    if isinstance(value, list) and isinstance(step, int) and -len(value) <= step < len(value):
        return value[step]
    return None


def follow(values: list[Any], path: tuple[str | int, ...]) -> list[Any]:
    for step in path:
        try:
            # Indexing a string would give a character, so positions always go the careful way.
            values = [value[step] if isinstance(step, str) else _step(value, step) for value in values]
        except (KeyError, TypeError):
            values = [_step(value, step) for value in values]
    return values


class _Functions(Functions):
    @signature({"types": ["string"]})
    def _func_from_json(self, text: str) -> Any:
        return msgspec.json.decode(text)

    @signature({"types": ["string"]})
    def _func_from_csv(self, text: str) -> list[list[str]]:
        return [row for row in csv.reader(text.splitlines()) if row]

    @signature({"types": ["string"]})
    def _func_from_base64(self, text: str) -> str:
        return base64.b64decode(text, validate=True).decode()

    @signature({"types": ["array"], "variadic": True})
    def _func_zip(self, *arrays: list[Any]) -> list[list[Any]]:
        return [list(row) for row in zip(*arrays, strict=True)]

    @signature({"types": ["array"]}, {"types": ["array-number"]})
    def _func_reshape(self, data: list[Any], shape: list[int]) -> list[Any]:
        """Row-major tensor data as one list for each row."""
        if data and isinstance(data[0], list):
            return data
        width, rest = divmod(len(data), int(shape[0]))
        if rest or not width:
            raise ValueError(f"{len(data)} values do not fill the shape {shape}")
        return [data[start : start + width] for start in range(0, len(data), width)]


_OPTIONS = jmespath.Options(custom_functions=_Functions())


def expression(text: str) -> Callable[[Any], Any]:
    """A record that does not fit the expression gives None, like one that lacks a path."""
    compiled = jmespath.compile(text)

    def evaluate(document: Any) -> Any:
        try:
            return compiled.search(document, _OPTIONS)
        except (*UNREADABLE, TypeError, LookupError, ArithmeticError, csv.Error):
            return None

    return evaluate
