"""The files that a stream's patterns match, without those that a table has replaced."""

import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from scorewatch.errors import UserError
from scorewatch.sources.delta import LOG, DeltaTable
from scorewatch.sources.disk import Disk
from scorewatch.sources.store import Entry, Store


def _bucket(uri: str, follow: bool) -> Store:
    from scorewatch.sources.bucket import Bucket  # its libraries take long to load

    return Bucket(uri, follow)


def _table_folder(path: str) -> str:
    """Above the folders of its partitions."""
    folder = os.path.dirname(path)
    while "=" in os.path.basename(folder):
        folder = os.path.dirname(folder)
    return folder


def _other_table(store: Store, folder: str) -> str | None:
    """The kind of a table that also keeps replaced files, and whose log is not read."""
    if store.has_folder(f"{folder}/.hoodie"):
        return "a Hudi"
    notes = store.files_in(f"{os.path.dirname(folder)}/metadata") if os.path.basename(folder) == "data" else []
    return "an Iceberg" if any(entry.path.endswith(".metadata.json") for entry in notes) else None


class Listing:
    """A store for each pattern, and the logs of the tables that they lead into."""

    def __init__(self, patterns: Sequence[Path | str], follow: bool) -> None:
        """A pattern that is text is the URI of objects."""
        devices: dict[int, int] = {}
        self.stores = [Disk(each, devices) if isinstance(each, Path) else _bucket(each, follow) for each in patterns]
        self.problems: list[str] = []  # tables that cannot be read
        self.named = {str(each) if isinstance(each, Path) else each.partition("?")[0] for each in patterns}
        self._tables: dict[str, DeltaTable] = {}
        self._plain_folders: set[str] = set()

    def entries(self) -> dict[str, Entry]:
        """By identity. May raise `Unavailable`."""
        self.problems = []
        found = []
        for store in self.stores:
            tables: dict[str, list[Entry]] = defaultdict(list)
            for entry in store.matching():
                if entry.path.endswith(".parquet") and entry.path not in self.named:
                    tables[_table_folder(entry.path)].append(entry)
                else:
                    found.append(entry)
            for folder, entries in tables.items():
                try:
                    found += self._data_among(store, folder, entries)
                except UserError as error:
                    self.problems.append(str(error))
        return {entry.identity: entry for entry in found}

    def _data_among(self, store: Store, folder: str, entries: list[Entry]) -> list[Entry]:
        if folder not in self._tables and folder not in self._plain_folders:
            if store.has_folder(f"{folder}/{LOG}"):
                self._tables[folder] = DeltaTable(store, folder)
            elif kind := _other_table(store, folder):
                found = f"{folder} belongs to {kind} table, which keeps the files that it has replaced"
                raise UserError(f"{found}. Export it as Parquet, or read it with `sql`.")
            else:
                self._plain_folders.add(folder)
        return self._tables[folder].data_among(entries) if folder in self._tables else entries
