"""What outputs may see of the running agent."""

from typing import Any, Protocol

from agent.config import Config
from agent.outputs.alertmanager import Notifier
from agent.snapshot import Snapshot


class Agent(Protocol):
    config: Config
    snapshots: dict[str, Snapshot]
    notifier: Notifier
    reload_error: str | None
    ready: bool

    @property
    def healthy(self) -> bool: ...

    def summary(self, name: str) -> dict[str, Any] | None: ...
