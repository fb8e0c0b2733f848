import shlex
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, get_args

import typer

from scorewatch.cli.options import ConfigFile, From, Only, To, chosen
from scorewatch.errors import UserError
from scorewatch.time import wall_clock, whole_days


def report(
    config_file: ConfigFile,
    out: Annotated[Path, typer.Option(metavar="FILE", help="HTML, or JSON if it ends in .json.")] = Path("review.html"),
    csv: Annotated[Path | None, typer.Option(metavar="FOLDER", help="Also write every table as CSV.")] = None,
    start: From = None,
    end: To = None,
    only: Only = None,
    fail_on: Annotated[
        list[str] | None, typer.Option(metavar="VERDICT", help="Exit with 1 on this verdict. May be given again.")
    ] = None,
) -> None:
    """Write the review of a period, by default the last settled week. It works while the agent runs."""
    from scorewatch.config.loading import load
    from scorewatch.outputs.report import write_report, write_tables
    from scorewatch.review.document import Verdict
    from scorewatch.review.review import period_between, review
    from scorewatch.state.reader import read_state

    failing = [word.strip().replace("-", " ").replace("_", " ") for words in fail_on or () for word in words.split(",")]
    for word in set(failing) - set(get_args(Verdict)):
        raise UserError(f"`{word}` is no verdict. They are: {', '.join(get_args(Verdict))}.")
    config = load(config_file)
    first, until = whole_days(start, end)
    reviews = []
    for name in chosen(config, only):
        with read_state(config, name) as stored:
            period = period_between(stored.state.history, first, until)
            reviews.append(review(name, stored.engine, stored.state.rejected, period, wall=wall_clock()))
        print(f"{name}: {reviews[-1].verdict}. {reviews[-1].reason}")
    write_report(reviews, out)
    if csv:
        write_tables(reviews, csv)
    print(f"Wrote {out}.")
    if any(each.verdict in failing for each in reviews):
        raise typer.Exit(1)


def export(
    config_file: ConfigFile,
    out: Annotated[Path, typer.Option(metavar="FILE")] = Path("history.om"),
    start: From = None,
    end: To = None,
    only: Only = None,
) -> None:
    """Write the history of the gauges as OpenMetrics, to backfill Prometheus with. It works while the agent runs."""
    from scorewatch.config.loading import load
    from scorewatch.outputs.backfill import write_openmetrics
    from scorewatch.state.reader import read_state
    from scorewatch.time import FOREVER, NEVER
    from scorewatch.windows.history import Period

    config = load(config_file)
    first, until = whole_days(start, end)
    with ExitStack() as stack:
        engines = {name: stack.enter_context(read_state(config, name)).engine for name in chosen(config, only)}
        file = stack.enter_context(out.open("w", encoding="utf-8", newline="\n"))
        count = write_openmetrics(engines, Period(first or NEVER, until or FOREVER), file)
    print(f"Wrote {count:,} samples to {out}. Make blocks of them in Prometheus's data folder:")
    print(f"promtool tsdb create-blocks-from openmetrics --max-block-duration=744h {shlex.quote(str(out))} DATA_FOLDER")
