"""What commands ask of a monitor's agents. A request waits in the storage until it has been granted and saved."""

import logging
from typing import Any, Generic

import msgspec

from scorewatch.reference.reference import Reference
from scorewatch.state.encoding import Damaged, T, pack, unpack
from scorewatch.state.storage import Storage

log = logging.getLogger("scorewatch")


class Mailbox(Generic[T]):
    """Holds at most one request of a kind. A new one replaces it."""

    def __init__(self, storage: Storage, name: str, kind: Any) -> None:
        self._storage = storage
        self._file = f"{name}.request"
        self._kind = list[kind]

    def leave(self, request: T) -> None:
        self._storage.write(self._file, pack([request]))

    def waiting(self) -> list[T]:
        """The request, or nothing."""
        try:
            return unpack(self._storage.read(self._file), self._kind)
        except FileNotFoundError:
            return []
        except Damaged:
            log.warning("%s/%s cannot be read, and is dropped. Give the command again.", self._storage.root, self._file)
            self._storage.delete([self._file])
            return []

    def clear(self, granted: T) -> None:
        """Unless another has replaced it meanwhile."""
        if self.waiting() == [granted]:
            self._storage.delete([self._file])


def reference_requests(storage: Storage) -> Mailbox[Reference | None]:
    """None asks for a reference to be learned anew."""
    return Mailbox(storage, "reference", Reference | None)


class RebuildRequest(msgspec.Struct, frozen=True):
    """Read a period from the sources again. Every shard answers it once, under its `id`."""

    id: str
    start: int
    end: int
    allow_fewer: bool = False


def rebuild_requests(storage: Storage) -> Mailbox[RebuildRequest]:
    return Mailbox(storage, "rebuild", RebuildRequest)


def reject_requests(storage: Storage) -> Mailbox[int]:
    """Forget the rejects that were seen before this time on the wall clock."""
    return Mailbox(storage, "rejects", int)


def forget_requests(storage: Storage) -> Mailbox[int]:
    """One agent deletes the state. In a cluster the request stays, and numbers the fresh start that all are to use."""
    return Mailbox(storage, "forget", int)


class Forgotten(Exception):
    """The monitor's state has been given up, so its worker must be opened anew."""


def current_start(storage: Storage) -> tuple[int, Storage]:
    """How often a cluster has forgotten this monitor, and where its shards have been kept since."""
    (start,) = forget_requests(storage).waiting() or [0]
    return start, storage.under(f"start-{start}") if start else storage
