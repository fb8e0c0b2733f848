"""Crashes at the steps of a checkpoint and of a ledger merge, by patching what each step calls."""

import pkgutil
from contextlib import contextmanager
from unittest.mock import patch

STEPS = {
    "a run is being built or merged": "agent.join.run.compacted",
    "a merged run is about to be written": "agent.join.run.Run.write",
    "a ledger file is written but not synced": "os.fsync",
    "a ledger file is synced but not named": "agent.join.run.checksum",
    "the ledger files are complete": "agent.store.store._sync",
    "some panes are written": "agent.store.store.pack_pane",
    "all panes are written": "agent.store.store.pack",
    "the transaction has committed": "agent.join.ledger.Ledger.tidy",
    "some old files are deleted": "pathlib.Path.unlink",
    "all old files are deleted": "agent.windows.panes.Panes.evict",
}


class Crash(BaseException):
    """No handler of the product's may tidy up after it."""


@contextmanager
def crash_when(step, after_calls=0):
    real, calls = pkgutil.resolve_name(STEPS[step]), iter(range(after_calls))

    def failing(*arguments, **options):
        if next(calls, None) is None:
            raise Crash(step)
        return real(*arguments, **options)

    with patch(STEPS[step], failing):
        yield
