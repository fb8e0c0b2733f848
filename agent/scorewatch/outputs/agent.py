"""What outputs may see of the running agent."""

from typing import Any, Protocol

from scorewatch.config.root import Config
from scorewatch.ingest.endpoint import Ingestion
from scorewatch.outputs.alertmanager import Notifier
from scorewatch.snapshot import Snapshot


class Agent(Protocol):
    config: Config
    snapshots: dict[str, Snapshot]
    notifier: Notifier
    ingestion: Ingestion
    reload_error: str | None
    ready: bool

    @property
    def healthy(self) -> bool: ...

    def summary(self, name: str) -> dict[str, Any] | None: ...
