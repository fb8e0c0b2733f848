"""Avro messages as plain documents."""

import io
import json
from collections.abc import Callable
from typing import Any

import fastavro
from fastavro.read import LOGICAL_READERS

from scorewatch.events.values import widened

_READERS: Any = LOGICAL_READERS
_READERS["float-widened"] = lambda value, *schemas: widened(value)


def _marked(schema: Any) -> Any:
    """The schema with each float given the logical type above."""
    if schema in ("float", {"type": "float"}):
        return {"type": "float", "logicalType": "widened"}
    if isinstance(schema, list):
        return list(map(_marked, schema))
    if not isinstance(schema, dict) or schema.get("type") == "float":
        return schema
    inner = {key: _marked(schema[key]) for key in ("items", "values") if key in schema}
    if "fields" in schema:
        inner["fields"] = [field | {"type": _marked(field["type"])} for field in schema["fields"]]
    return schema | inner


def parser(texts: list[str]) -> Callable[[io.BytesIO], Any]:
    """For a schema, given after those it refers to."""
    named: dict[str, Any] = {}
    schema = [fastavro.parse_schema(_marked(json.loads(text)), named) for text in texts][-1]

    def parse(payload: io.BytesIO) -> Any:
        document = fastavro.schemaless_reader(payload, schema, None)
        if payload.read(1):
            raise ValueError("it is longer than its schema says")
        return document

    return parse
