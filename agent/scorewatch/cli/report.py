from pathlib import Path
from typing import Annotated

import typer

from scorewatch.cli.options import ConfigFile, From, Only, To, chosen, days


def report(
    config_file: ConfigFile,
    out: Annotated[Path, typer.Option(metavar="FILE", help="HTML, or JSON if it ends in .json.")] = Path("review.html"),
    csv: Annotated[Path | None, typer.Option(metavar="FOLDER", help="Also write every table as CSV.")] = None,
    start: From = None,
    end: To = None,
    only: Only = None,
) -> None:
    """Write the review of a period, by default the last settled week. It works while the agent runs."""
    from scorewatch.config.loading import load
    from scorewatch.outputs.report import write_report, write_tables
    from scorewatch.review.review import WEEK, last_settled_week, review
    from scorewatch.state.reader import read_state
    from scorewatch.time import DAY
    from scorewatch.windows.history import Period

    config = load(config_file)
    (first, until) = days(start, end)
    reviews = []
    for name in chosen(config, only):
        with read_state(config, name) as stored:
            last = until or max(last_settled_week(stored.state.history).end, (first or 0) + DAY)
            period = Period(first or last - WEEK, last) if first or until else None
            reviews.append(review(name, stored.engine, period))
        print(f"{name}: {reviews[-1].verdict}. {reviews[-1].reason}")
    write_report(reviews, out)
    if csv:
        write_tables(reviews, csv)
    print(f"Wrote {out}.")
