"""The `scorewatch` command. Each command imports what it needs when it runs, so that `--help` is instant."""

import ctypes
import gc
import io
import os
import sys
from collections.abc import Callable

import typer

from scorewatch.cli import check, demo, init, reference, replay, report, run, state
from scorewatch.errors import Unavailable, UserError

_TRIM_THRESHOLD = -1
_MMAP_THRESHOLD = -3
_ARENAS = -8  # glibc's numbers for them

app = typer.Typer(
    help="Tells you whether your models in production are still good.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
COMMANDS: list[Callable[..., None]] = [demo.demo, init.init, check.check, replay.replay, run.run, report.report]
COMMANDS += [report.export, state.rejects, state.backup, state.rebuild, state.forget]
for command in COMMANDS:
    app.command()(command)
app.add_typer(reference.app, name="reference")


def tune() -> None:
    """Set the process up for batches of columns. Call before numpy and Arrow are imported."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # nothing here gains from its threads, which spin
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    gc.set_threshold(200_000, 20, 100)  # decoding makes many short-lived objects and no cycles
    # By default every large array goes back to the system at once, and faulting it in again takes a tenth of the time.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_MMAP_THRESHOLD, 8 << 20)
        mallopt(_TRIM_THRESHOLD, 32 << 20)
        mallopt(_ARENAS, 1)  # what Kafka's threads fetch is freed here, and should be at hand for both


def main() -> None:
    tune()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a terminal may lack the letters of a segment's value
    try:
        app(prog_name="scorewatch")
    except (UserError, Unavailable) as error:
        print(error, file=sys.stderr)
        sys.exit(2)
    except OSError as error:
        print(f"{error.filename}: {error.strerror}." if error.filename else error, file=sys.stderr)
        sys.exit(2)
