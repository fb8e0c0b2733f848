"""What commands may ask of a monitor's stored state, whether one agent keeps it or a cluster."""

from typing import Protocol

from scorewatch.config import MonitorConfig
from scorewatch.state.encoding import Checkpoint
from scorewatch.windows.history import Period
from scorewatch.windows.panes import Panes


class StateReader(Protocol):
    def checkpoint(self, config: MonitorConfig | None = None) -> Checkpoint: ...

    def panes(self, config: MonitorConfig, start: int, end: int, totals: Period | None = None) -> Panes: ...

    def close(self) -> None: ...
