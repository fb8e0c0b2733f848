"""What commands may ask of a monitor's stored state, whether one agent keeps it or a cluster."""

from typing import Protocol

from agent.config import MonitorConfig
from agent.store.encoding import Checkpoint
from agent.windows.history import Period
from agent.windows.panes import Panes


class StateReader(Protocol):
    def checkpoint(self, config: MonitorConfig | None = None) -> Checkpoint: ...

    def panes(self, config: MonitorConfig, start: int, end: int, totals: Period | None = None) -> Panes: ...

    def close(self) -> None: ...
