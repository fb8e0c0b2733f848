"""Crashes at the steps of a checkpoint and of a ledger merge, by patching what each step calls."""

import pkgutil
from contextlib import contextmanager
from unittest.mock import patch

STEPS = {
    "a run is being built or merged": "scorewatch.ledger.run.compacted",
    "a merged run is about to be written": "scorewatch.ledger.run.Run.write",
    "a ledger file is written but not synced": "os.fsync",
    "a ledger file is synced but not named": "scorewatch.ledger.run.checksum",
    "the ledger files are complete": "scorewatch.state.local.sync",
    "some panes are written": "scorewatch.state.local.pack_pane",
    "all panes are written": "scorewatch.state.local.pack",
    "the transaction has committed": "scorewatch.ledger.ledger.Ledger.tidy",
    "some old files are deleted": "pathlib.Path.unlink",
    "all old files are deleted": "scorewatch.windows.panes.Panes.evict",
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
