"""A Confluent schema registry. While it is down, reading pauses and nothing is rejected."""

import time
from typing import Any
from urllib.parse import quote
from uuid import UUID

from scorewatch.config.services import Endpoint
from scorewatch.errors import Unavailable, UserError
from scorewatch.sources.tls import described

_RETRY_SECONDS = 2.0
_UNKNOWN_SECONDS = 60.0
_MAX_UNKNOWN = 10_000
# No such subject, version or schema. Any other 404 is a wrong URL or a proxy, and no verdict on the message.
_NOT_FOUND = (40401, 40402, 40403)

SchemaId = int | UUID


class UnknownSchema(Exception):
    """The registry is up, and does not have the schema."""


class Registry:
    """Remembers for a while that it is down, or lacks a schema, so that it is not asked for every message."""

    def __init__(self, endpoint: Endpoint) -> None:
        from scorewatch.sources.http import client

        self._url = endpoint.url
        self._client = client(endpoint)
        self._retry_at = 0.0
        self._trouble = ""
        self._unknown: dict[str, float] = {}

    def schemas(self, schema_id: SchemaId, serialized: bool = False) -> list[tuple[str, str]]:
        """The name and text of a schema, after those of all that it refers to."""
        found: dict[str, str] = {}

        def collect(name: str, path: str) -> None:
            entry = self._get(f"{path}?deleted=true{'&format=serialized' if serialized else ''}")
            for reference in entry.get("references") or ():
                if reference["name"] not in found:
                    collect(reference["name"], self._path_of(reference))
            found[name] = entry["schema"]

        kind = "guids" if isinstance(schema_id, UUID) else "ids"
        collect(f"schema-{schema_id}", f"/schemas/{kind}/{schema_id}")
        return list(found.items())

    def _path_of(self, reference: dict[str, Any]) -> str:
        """By its id, since older registries serialize no schema that is asked for by its subject."""
        subject = quote(reference["subject"], safe="")
        # Old messages still refer to schemas that have been deleted since.
        entry = self._get(f"/subjects/{subject}/versions/{int(reference['version'])}?deleted=true")
        return f"/schemas/ids/{int(entry['id'])}"

    def _lacks(self, path: str, code: int) -> bool:
        """A registry from before GUIDs does not know their path at all. It must still be told from a wrong URL."""
        return code in _NOT_FOUND or (path.startswith("/schemas/guids/") and self._client.get("/subjects").is_success)

    def _get(self, path: str) -> Any:
        import httpx

        if time.monotonic() < self._unknown.get(path, 0.0):
            raise UnknownSchema(f"the registry has no {path.partition('?')[0]}")
        if time.monotonic() >= self._retry_at:
            try:
                response = self._client.get(path)
                if response.status_code == 404 and self._lacks(path, response.json()["error_code"]):
                    if len(self._unknown) >= _MAX_UNKNOWN:
                        self._unknown.clear()
                    self._unknown[path] = time.monotonic() + _UNKNOWN_SECONDS
                    return self._get(path)
                entry = response.raise_for_status().json()
                if not isinstance(entry["schema"], str):
                    raise ValueError("its answer holds no schema")
                return entry
            except (httpx.HTTPError, UserError, ValueError, KeyError, TypeError) as error:
                refused = error.response.status_code if isinstance(error, httpx.HTTPStatusError) else None
                cause = f"HTTP {refused}" if refused else described(error)
                self._trouble = f"The schema registry at {self._url} does not answer ({cause}). Reading is paused."
                self._retry_at = time.monotonic() + _RETRY_SECONDS
        raise Unavailable(self._trouble)
