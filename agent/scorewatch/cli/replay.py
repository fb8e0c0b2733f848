from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from scorewatch.cli.options import From, Only, To, chosen
from scorewatch.errors import UserError
from scorewatch.time import whole_days

if TYPE_CHECKING:
    from scorewatch.review.document import Review


class Severity(StrEnum):
    critical = "critical"
    warning = "warning"
    info = "info"


def replay(
    config_file: Annotated[Path | None, typer.Option("--config", "-c", metavar="FILE", help="The config file.")] = None,
    task: Annotated[str | None, typer.Option(help="binary, multiclass, regression or ranking.")] = None,
    predictions: Annotated[list[str] | None, typer.Option(metavar="FILE", help="A file or a glob.")] = None,
    outcomes: Annotated[list[str] | None, typer.Option(metavar="FILE", help="Default: beside the predictions.")] = None,
    segment: Annotated[list[str] | None, typer.Option(metavar="FIELD", help="Break results down by a field.")] = None,
    only: Only = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the summary as JSON.")] = False,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write the review, as `report` does.")
    ] = None,
    start: From = None,
    end: To = None,
    weekly: Annotated[bool, typer.Option("--reviews", help="Also give each week's verdict, as it was then.")] = False,
    fail_on: Annotated[Severity | None, typer.Option(help="Exit with 1 if an alert this severe fired.")] = None,
) -> None:
    """Read files to their end: the metrics, the alerts that would have fired, and the verdict."""
    import json
    from tempfile import TemporaryDirectory

    from scorewatch.cli.replaying import replay_with_progress
    from scorewatch.config import loading as configs
    from scorewatch.runtime.backtest import Backtest

    if config_file and (task or predictions or outcomes or segment):
        raise UserError("Give either -c FILE, or --task and --predictions.")
    if config_file:
        config = configs.load(config_file)
    elif task and predictions:
        streams = {"predictions": {"files": predictions}, "outcomes": {"files": outcomes or predictions}}
        config = configs.parse(
            {"monitors": {"default": {"task": task, "segments": segment or [], **streams}}}, Path.cwd()
        )
    else:
        raise UserError("Give -c FILE, or --task, --predictions and --outcomes. `scorewatch init` drafts a config.")

    dates = whole_days(start, end)
    summaries = {}
    reviews = []
    for name, settings in chosen(config, only).items():
        with TemporaryDirectory(prefix="scorewatch-") as folder:
            weeks: list[Review] | None = [] if weekly else None
            monitor = replay_with_progress(name, settings, Path(folder), weeks)
            backtest = Backtest(name, monitor, dates, weeks)
            summaries[name] = backtest.summary
            if report:
                reviews.append(backtest.review)
            if not as_json:
                from scorewatch.outputs.terminal import print_summary

                print_summary(name, settings, summaries[name], monitor.state.rejects)
    if as_json:
        print(json.dumps({"monitors": summaries}, indent=1, allow_nan=False))
    if report:
        from scorewatch.outputs.report import write_report

        write_report(reviews, report)
    failing = list(Severity)[: list(Severity).index(fail_on) + 1] if fail_on else []
    if any(alert["severity"] in failing for each in summaries.values() for alert in each["alerts"]):
        raise typer.Exit(1)
