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


def _for_reading(schema: Any) -> Any:
    """The schema with each float given the logical type above, and without its defaults.

    A message holds every field, so defaults are of no use here, and older registries took invalid ones.
    """
    if isinstance(schema, list):
        return list(map(_for_reading, schema))
    if schema == "float" or (isinstance(schema, dict) and schema.get("type") == "float"):
        return {"type": "float", "logicalType": "widened"}
    if not isinstance(schema, dict):
        return schema
    changed = {key: value for key, value in schema.items() if key != "default"}
    for key in changed.keys() & {"items", "values"}:
        changed[key] = _for_reading(schema[key])
    if "fields" in schema:
        changed["fields"] = [{"name": each["name"], "type": _for_reading(each["type"])} for each in schema["fields"]]
    return changed


def parser(texts: list[str]) -> Callable[[io.BytesIO], Any]:
    """For a schema, given after those it refers to."""
    named: dict[str, Any] = {}
    schema = [fastavro.parse_schema(_for_reading(json.loads(text)), named) for text in texts][-1]

    def parse(payload: io.BytesIO) -> Any:
        document = fastavro.schemaless_reader(payload, schema, None)
        if payload.read(1):
            raise ValueError("it is longer than its schema says")
        return document

    return parse
