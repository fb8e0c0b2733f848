"""Which files of a Delta table are its data. Its folder also keeps those that were replaced, or never committed."""

import os
import re
from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import unquote

import msgspec
import pyarrow as pa

from scorewatch.errors import UserError
from scorewatch.sources.store import Entry, Store

LOG = "_delta_log"
_COMMIT = re.compile(r"(\d{20})\.json")
_CHECKPOINT = re.compile(r"(\d{20})\.checkpoint(?:\.\d{10}\.(\d{10}))?\.parquet")


class DeltaTable:
    """The files that the log has added and not removed, as of the last commit that has been read."""

    def __init__(self, store: Store, folder: str) -> None:
        self._store = store
        self._folder = folder
        self._version = -1
        self._files: dict[str, int] = {}  # by path within the table: the version that added it
        self._masked: set[str] = set()  # those with rows that are marked as deleted
        self._renames_columns = False

    def data_among(self, entries: list[Entry]) -> list[Entry]:
        try:
            self._catch_up()
        except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
            raise UserError(f"Cannot read the log of the Delta table {self._folder}: {error}.") from None
        if self._masked or self._renames_columns:
            feature = "deletion vectors" if self._masked else "column mapping"
            found = f"The Delta table {self._folder} uses {feature}, so its files alone do not give its rows"
            raise UserError(f"{found}. Export it as Parquet, or read it with `sql`.")
        versions = [self._files.get(entry.path.removeprefix(f"{self._folder}/")) for entry in entries]
        pairs = zip(entries, versions, strict=True)
        return [entry._replace(revision=version) for entry, version in pairs if version is not None]

    def _catch_up(self) -> None:
        log = {os.path.basename(entry.path): entry for entry in self._store.files_in(f"{self._folder}/{LOG}")}
        commits = {int(found[1]): log[name] for name in log if (found := _COMMIT.fullmatch(name))}
        if self._version + 1 not in commits or self._version < 0:
            self._start_from_checkpoint(log)
        while entry := commits.get(self._version + 1):
            with self._store.open(entry.path) as file:
                actions = msgspec.json.Decoder().decode_lines(file.read())
            self._version += 1
            self._apply(actions)
        if max(commits, default=-1) > self._version:
            raise ValueError(f"commit {self._version + 1} is missing, and no checkpoint of the classic kind follows it")

    def _start_from_checkpoint(self, log: dict[str, Entry]) -> None:
        """The latest one that has all its parts, if it is ahead."""
        parts: dict[tuple[int, int], list[Entry]] = {}
        for name, entry in log.items():
            if found := _CHECKPOINT.fullmatch(name):
                parts.setdefault((int(found[1]), int(found[2] or 1)), []).append(entry)
        version, count = max((key for key in parts if len(parts[key]) == key[1]), default=(-1, 0))
        if version > self._version:
            actions = [action for entry in parts[version, count] for action in self._checkpointed(entry)]
            if any(action.get("sidecar") for action in actions):
                raise ValueError("its checkpoint is not of the classic kind")
            self._files.clear()
            self._masked.clear()
            self._version = version
            self._apply(actions)

    def _checkpointed(self, entry: Entry) -> Iterator[dict[str, Any]]:
        import pyarrow.parquet

        with self._store.open(entry.path) as file:
            columns = ["add.path", "add.deletionVector", "metaData.configuration", "sidecar.path"]
            table: pa.Table = pyarrow.parquet.ParquetFile(file).read(columns, use_threads=False)
        yield from table.to_pylist()

    def _apply(self, actions: list[dict[str, Any]]) -> None:
        for path, _ in _files_of(actions, "remove"):
            self._files.pop(path, None)
            self._masked.discard(path)
        for path, added in _files_of(actions, "add"):
            self._files[path] = self._version
            if added.get("deletionVector"):
                self._masked.add(path)
        for about in filter(None, (action.get("metaData") for action in actions)):
            self._renames_columns = (
                dict(about.get("configuration") or ()).get("delta.columnMapping.mode", "none") != "none"
            )


def _files_of(actions: Iterable[dict[str, Any]], kind: str) -> Iterator[tuple[str, dict[str, Any]]]:
    return ((unquote(action[kind]["path"]), action[kind]) for action in actions if action.get(kind))
