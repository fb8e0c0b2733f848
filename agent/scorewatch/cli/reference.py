from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from scorewatch.cli.options import ConfigFile, From, Only, To, chosen
from scorewatch.errors import UserError
from scorewatch.time import whole_days

if TYPE_CHECKING:
    from scorewatch.config.root import Config
    from scorewatch.reference.reference import Reference

app = typer.Typer(
    help="Show, set or learn again what healthy means for a model. Works while the agent runs.", rich_markup_mode=None
)
Name = Annotated[str, typer.Argument(metavar="MONITOR")]


@app.callback(invoke_without_command=True)
def _default(
    context: typer.Context, config_file: Annotated[Path | None, typer.Option("--config", "-c", hidden=True)] = None
) -> None:
    if context.invoked_subcommand is None:
        show(config_file) if config_file else print(context.get_help())


@app.command()
def show(config_file: ConfigFile, only: Only = None) -> None:
    """Show each monitor's reference."""
    from scorewatch.config.loading import load
    from scorewatch.formatting import number
    from scorewatch.state.reader import read_state
    from scorewatch.state.requests import reference_requests
    from scorewatch.state.storage import Storage

    config = load(config_file)
    for name, monitor in chosen(config, only).items():
        with read_state(config, name) as stored:
            reference = stored.engine.reference
        requested = reference_requests(Storage.of_monitor(config, name)).waiting()
        waiting = " A change is waiting for the agent." if requested else ""
        print(f"{name}: {reference or 'no reference yet, since too little has settled'}.{waiting}")
        for key in dict.fromkeys([*monitor.lead, *(metric.key for metric in monitor.catalogue.headlines)]):
            if level := reference and reference.levels.get(key):
                known = f"± {number(1.96 * (level.variance * level.dispersion) ** 0.5)}" if level.variance else ""
                print(f"  {key:<22}{number(level.value):>10} {known}")


@app.command("set")
def set_(
    name: Name,
    config_file: ConfigFile,
    start: From = None,
    end: To = None,
    holdout: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A file with predictions and their labels.")
    ] = None,
    value: Annotated[list[str] | None, typer.Option(metavar="METRIC=NUMBER", help="Such as pr_auc=0.58.")] = None,
    version: Annotated[str | None, typer.Option(help="That version's first settled days, or its given dates.")] = None,
) -> None:
    """Set the reference from a range of dates, a version, a holdout file or stated values."""
    from scorewatch.config.loading import load
    from scorewatch.runtime import references
    from scorewatch.state.reader import read_state

    config = load(config_file)
    monitor = chosen(config, [name])[name]
    (first, until) = whole_days(start, end)
    if [bool(first or until or version), bool(holdout), bool(value)].count(True) != 1 or bool(first) != bool(until):
        raise UserError("Give one of: --from and --to, --version, --holdout, or --value.")
    if version:
        with read_state(config, name) as store:
            return _request(config, name, references.from_version(monitor, store, version, first, until))
    if holdout:
        return _request(config, name, references.from_holdout(monitor, holdout))
    if not (first and until):
        return _request(config, name, references.from_values(monitor, value or []))
    with read_state(config, name) as store:
        _request(config, name, references.from_dates(monitor, store, first, until))


@app.command()
def learn(name: Name, config_file: ConfigFile) -> None:
    """Forget the reference, and learn a new one from the days that settle next."""
    from scorewatch.config.loading import load

    _request(load(config_file), name, None)


def _request(config: "Config", name: str, reference: "Reference | None") -> None:
    from scorewatch.state.requests import reference_requests
    from scorewatch.state.storage import Storage

    if chosen(config, [name])[name].reference == "model_card":
        print(
            "The config says `reference: model_card`, so the card's values still stand for the metrics that it lists."
        )
    reference_requests(Storage.of_monitor(config, name)).leave(reference)
    print(
        f"{name}: the reference will be {reference or 'learned anew'}. "
        "The agent takes it up within seconds, or when it starts."
    )
