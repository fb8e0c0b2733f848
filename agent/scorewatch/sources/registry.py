"""A Confluent schema registry. While it is down, reading pauses and nothing is rejected."""

import time
from typing import Any
from urllib.parse import quote

from scorewatch.config.services import Endpoint
from scorewatch.errors import Unavailable

_RETRY_SECONDS = 2.0
_UNKNOWN_SECONDS = 60.0
_MAX_UNKNOWN = 10_000
_NO_SUCH_SCHEMA = 40403  # any other 404 is a wrong URL or a proxy, and no verdict on the message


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

    def schemas(self, schema_id: int, serialized: bool = False) -> list[tuple[str, str]]:
        """The name and text of a schema, after those of all that it refers to."""
        found: dict[str, str] = {}

        def collect(name: str, path: str) -> None:
            # Old messages still refer to schemas that have been deleted since.
            entry = self._get(f"{path}?deleted=true{'&format=serialized' if serialized else ''}")
            for reference in entry.get("references") or ():
                if reference["name"] not in found:
                    subject = quote(reference["subject"], safe="")
                    collect(reference["name"], f"/subjects/{subject}/versions/{int(reference['version'])}")
            found[name] = entry["schema"]

        collect(f"schema-{schema_id}", f"/schemas/ids/{schema_id}")
        return list(found.items())

    def _get(self, path: str) -> Any:
        import httpx

        if time.monotonic() < self._unknown.get(path, 0.0):
            raise UnknownSchema(f"the registry has no {path.partition('?')[0]}")
        if time.monotonic() >= self._retry_at:
            try:
                response = self._client.get(path)
                if response.status_code == 404 and response.json()["error_code"] == _NO_SUCH_SCHEMA:
                    if len(self._unknown) >= _MAX_UNKNOWN:
                        self._unknown.clear()
                    self._unknown[path] = time.monotonic() + _UNKNOWN_SECONDS
                    return self._get(path)
                entry = response.raise_for_status().json()
                if not isinstance(entry["schema"], str):
                    raise ValueError("its answer holds no schema")
                return entry
            except (httpx.HTTPError, ValueError, KeyError, TypeError) as error:
                cause = f"HTTP {error.response.status_code}" if isinstance(error, httpx.HTTPStatusError) else error
                self._trouble = f"The schema registry at {self._url} does not answer ({cause}). Reading is paused."
                self._retry_at = time.monotonic() + _RETRY_SECONDS
        raise Unavailable(self._trouble)
