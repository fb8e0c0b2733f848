"""What a place that keeps checkpoints must offer. All else about restoring and saving is in `store.py`."""

from pathlib import Path
from typing import Protocol

from scorewatch.errors import UserError
from scorewatch.state.checkpoint import Checkpoint
from scorewatch.windows.panes import PaneKey, Panes


class Backend(Protocol):
    """Holds the last checkpoint of one monitor, or of one shard of it."""

    folder: Path  # where the ledger's files are on this machine
    clustered: bool

    def checkpoint(self) -> Checkpoint | None:
        """None if there has been none."""

    def days(self) -> list[int]:
        """Those that have panes."""

    def panes(self, day: int, first_file: int = 0) -> dict[PaneKey, bytes]:
        """Where a day is kept in several files, those before `first_file` may be left out."""

    def prepare(self, ledger_files: list[str]) -> None:
        """Before work goes on from the checkpoint: look for damage, as far as that is quick."""

    def ledger_file(self, name: str) -> Path:
        """Have this file in `folder`, whole."""

    def commit(self, checkpoint: Checkpoint, panes: Panes, kept_from: int) -> bool:
        """Replace the checkpoint, with the changed panes and without older days, or else change nothing.

        False means that another agent may have taken over.
        """

    def damage(self, cause: object) -> UserError:
        """What to tell the user."""

    def close(self) -> None: ...
