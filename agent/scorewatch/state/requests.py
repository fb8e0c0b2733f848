"""What commands ask of a monitor's agents. A request waits in the storage until it has been granted and saved."""

import logging
from typing import Any, Generic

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
