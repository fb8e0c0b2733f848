"""The `scorewatch` command. Each command imports what it needs when it runs, so that `--help` is instant."""

import gc
import os
import sys
from collections.abc import Callable

import typer

from agent.cli import check, demo, init, reference, replay, report, run, state
from agent.errors import UserError

app = typer.Typer(
    help="Tells you whether your models in production are still good.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
COMMANDS: list[Callable[..., None]] = [demo.demo, init.init, check.check, replay.replay, run.run, report.report]
COMMANDS += [state.rejects, state.backup, state.forget]
for command in COMMANDS:
    app.command()(command)
app.add_typer(reference.app, name="reference")


def main() -> None:
    # Nothing here gains from BLAS threads, which spin. Decoding makes many short-lived objects and no cycles.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(200_000, 20, 100)
    try:
        app(prog_name="scorewatch")
    except UserError as error:
        print(error, file=sys.stderr)
        sys.exit(2)
    except OSError as error:
        print(f"{error.filename}: {error.strerror}." if error.filename else error, file=sys.stderr)
        sys.exit(2)
