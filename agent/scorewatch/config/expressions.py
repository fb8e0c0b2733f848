"""JMESPath, with a few functions for the ways in which model servers pack their outputs."""

import base64
import csv
import re
from collections.abc import Callable
from itertools import takewhile
from typing import Any

import jmespath
import msgspec
from jmespath.functions import Functions, signature

from scorewatch.errors import did_you_mean
from scorewatch.formatting import counted

BESIDE = r"\$(?:key|headers|timestamp|position|row|index)\b"  # what is known of a record besides its value


class _Functions(Functions):
    @signature({"types": ["string"]})
    def _func_from_json(self, text: str) -> Any:
        return msgspec.json.decode(text)

    @signature({"types": ["string"]})
    def _func_from_csv(self, text: str) -> list[list[str]]:
        return [[cell.strip() for cell in row] for row in csv.reader(text.splitlines()) if row]

    @signature({"types": ["string"]})
    def _func_from_base64(self, text: str) -> str:
        return base64.b64decode("".join(text.split()), validate=True).decode()

    @signature({"types": ["string"]})
    def _func_from_hex(self, text: str) -> str:
        """As text, so that no digit of a large id is lost."""
        return str(int(text, 16))

    @signature({"types": []}, {"types": []})
    def _func_from_decimal(self, value: Any, scale: Any) -> float:
        """As Kafka Connect writes one: the digits in base64, alone or in an object beside their `scale`."""
        if isinstance(value, dict):
            scale = value["scale"]
            value = value["value"]
        digits = value if isinstance(value, bytes) else base64.b64decode(value, validate=True)
        return float(f"{int.from_bytes(digits, signed=True)}e{-int(scale)}")

    @signature({"types": ["string"]}, {"types": ["string"]})
    def _func_split(self, text: str, separator: str) -> list[str]:
        return [part.strip() for part in text.split(separator) if part.strip()]

    @signature({"types": ["array"], "variadic": True})
    def _func_zip(self, *arrays: list[Any]) -> list[list[Any]]:
        return [list(row) for row in zip(*arrays, strict=True)]

    @signature({"types": ["array"]}, {"types": ["array"]})
    def _func_reshape(self, data: list[Any], shape: list[int]) -> list[Any]:
        """Row-major tensor data as one list for each row."""
        if data and isinstance(data[0], list):
            return data
        width, rest = divmod(len(data), int(shape[0]))
        if rest or width < 1:
            raise ValueError(f"{len(data)} values do not fill the shape {shape}")
        return [data[start : start + width] for start in range(0, len(data), width)]


_OPTIONS = jmespath.Options(custom_functions=_Functions())


def checked(text: str) -> str:
    """The expression with its $ names quoted, as JMESPath needs them. Raises `ValueError` if it can never work."""
    text = re.sub(rf"""('[^']*'|"[^"]*"|`[^`]*`)|({BESIDE})""", lambda found: found[1] or f'"{found[2]}"', text)
    try:
        _check_calls(jmespath.compile(text).parsed)
    except jmespath.exceptions.JMESPathError as error:
        raise ValueError(f"this is not a JMESPath expression. {error}") from None
    return text


def _check_calls(node: Any) -> None:
    """JMESPath itself finds a wrong call only once it meets a record."""
    known: Any = _Functions.FUNCTION_TABLE
    if node["type"] == "function_expression":
        name = node["value"]
        given = len(node["children"])
        if name not in known:
            raise ValueError(f"there is no function `{name}`. {did_you_mean(name, known)}")
        wanted = known[name]["signature"]
        if given < len(wanted) or (given > len(wanted) and not wanted[-1].get("variadic")):
            raise ValueError(f"`{name}` takes {counted(len(wanted), 'argument')}, not {given}")
    for child in node["children"]:
        if isinstance(child, dict):
            _check_calls(child)


def paths_read(text: str) -> list[str]:
    """The parts of a record that an expression takes its value from.

    >>> paths_read("not_null(from_json(body).out.p, scores[?name == 'p'].value)")
    ['body.out.p', 'scores']
    """
    return _paths_under(jmespath.compile(text).parsed)


def _paths_under(node: Any) -> list[str]:
    children = [child for child in node["children"] if isinstance(child, dict)]
    if node["type"] == "field":
        return [node["value"]]
    if node["type"] == "subexpression":
        keys = [child["value"] for child in takewhile(lambda child: child["type"] == "field", children[1:])]
        return [".".join([path, *keys]) for path in _paths_under(children[0])]
    if node["type"] == "expref":  # it looks into the elements of a list
        return []
    if node["type"].endswith(("projection", "pipe")):  # the rest looks into what the first gives
        children = children[:1]
    return [path for child in children for path in _paths_under(child)]


def evaluator(text: str) -> Callable[[Any], Any]:
    """A record that does not fit the expression gives None, like one that lacks a path."""
    compiled = jmespath.compile(text)

    def evaluate(document: Any) -> Any:
        try:
            return compiled.search(document, _OPTIONS)
        except (ValueError, TypeError, LookupError, ArithmeticError, RecursionError, csv.Error):
            return None

    return evaluate
