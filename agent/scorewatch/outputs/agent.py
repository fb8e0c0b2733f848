"""What outputs may see of the running agent."""

from contextlib import AbstractContextManager
from typing import Protocol

from scorewatch.config.root import Config
from scorewatch.ingest.endpoint import Ingestion
from scorewatch.outputs.alertmanager import Notifier
from scorewatch.snapshot import Snapshot
from scorewatch.state.reader import StoredMonitor


class Agent(Protocol):
    config: Config
    snapshots: dict[str, Snapshot]
    notifier: Notifier
    ingestion: Ingestion
    reload_error: str | None
    ready: bool

    @property
    def healthy(self) -> bool: ...

    def stored(self, name: str) -> AbstractContextManager[StoredMonitor] | None:
        """A monitor as of its last checkpoint, for any thread."""
