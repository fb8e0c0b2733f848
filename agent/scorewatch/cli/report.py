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
    from contextlib import closing

    from scorewatch.alerts.engine import Watcher
    from scorewatch.cli.stored import open_state
    from scorewatch.config import load
    from scorewatch.outputs.report import write_report, write_tables
    from scorewatch.review.review import WEEK, last_settled_week, review
    from scorewatch.time import DAY, floor
    from scorewatch.windows.history import History, Period

    config = load(config_file)
    (first, until) = days(start, end)
    reviews = []
    for name, monitor in chosen(config, only).items():
        with closing(open_state(config, name)) as store:
            state = store.checkpoint(monitor).monitor
            last = until or max(last_settled_week(state.history).end, (first or 0) + DAY)
            period = Period(first or last - WEEK, last)
            # The period before is compared too, and a version with the week before it began.
            earlier = min(2 * period.start - period.end, period.start - 5 * WEEK)
            panes = store.panes(
                monitor, earlier, period.end, Period(period.start, min(floor(state.history.settled, DAY), last))
            )
        reviews.append(
            review(
                name, Watcher(History(monitor, state.history, panes), state.watcher), period if first or until else None
            )
        )
        print(f"{name}: {reviews[-1].verdict}. {reviews[-1].reason}")
    write_report(reviews, out)
    if csv:
        write_tables(reviews, csv)
    print(f"Wrote {out}.")
