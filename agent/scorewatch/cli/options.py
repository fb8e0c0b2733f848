"""Options that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from scorewatch.errors import UserError, did_you_mean

if TYPE_CHECKING:
    from scorewatch.config.monitor import MonitorConfig
    from scorewatch.config.root import Config

ConfigFile = Annotated[Path, typer.Option("--config", "-c", metavar="FILE", help="The config file.")]
Only = Annotated[list[str] | None, typer.Option("--monitor", "-m", metavar="NAME", help="Only this monitor.")]
From = Annotated[str | None, typer.Option("--from", metavar="DATE", help="The first day of the period.")]
To = Annotated[str | None, typer.Option("--to", metavar="DATE", help="The last day of the period.")]


def chosen(config: "Config", names: list[str] | None) -> "dict[str, MonitorConfig]":
    if config.included.problems and not (names and set(names) <= config.monitors.keys()):
        raise UserError("\n".join(dict.fromkeys(config.included.problems.values())))
    for name in set(names or ()) - config.monitors.keys():
        raise UserError(f"The config has no monitor `{name}`. {did_you_mean(name, config.monitors)}")
    return {name: monitor for name, monitor in config.monitors.items() if not names or name in names}
