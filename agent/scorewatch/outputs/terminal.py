"""A replay's summary as tables for a terminal."""

import re
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from scorewatch.config.monitor import MonitorConfig
from scorewatch.formatting import number
from scorewatch.monitor import Reject

_PARTS_SHOWN = 30
_ALERTS_SHOWN = 40
_REJECTS_SHOWN = 3


def plain(text: str) -> str:
    """Events may hold control characters, which a terminal would obey."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda found: repr(found[0])[1:-1], text)


def _table(columns: list[str], rows: list[list[str]], numeric: bool = True) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for index, name in enumerate(columns):
        table.add_column(Text(name), justify="right" if index and numeric else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text(plain(cell)) for cell in row))
    return table


def _interval(estimate: dict[str, float]) -> str:
    return f"{number(estimate['lower'])} to {number(estimate['upper'])}" if "lower" in estimate else ""


def _part_row(part: dict[str, Any], keys: list[str]) -> list[str]:
    name = f"version {part['version']}" if part["segment"] is None else f"{part['segment']} {part['segment_value']}"
    values = [number(part["metrics"][key]["value"]) if key in part["metrics"] else "" for key in keys]
    return [name, f"{part['samples']:,}", *values]


def print_summary(name: str, config: MonitorConfig, summary: dict[str, Any], rejects: list[Reject]) -> None:
    console = Console(markup=False, highlight=False)
    whole, *parts = summary["results"]
    console.print(f"{name} ({config.task.name})", style="bold")
    console.print(", ".join(f"{count:,} {result}" for result, count in summary["events"].items() if count))
    for reject in rejects[:_REJECTS_SHOWN]:
        console.print(plain(f"Rejected {reject.place}: {reject.detail}."), style="yellow", soft_wrap=True)
    rows = [[key, number(found["value"]), _interval(found)] for key, found in whole["metrics"].items()]
    console.print(_table(["metric", "value", "95% interval"], rows))
    if parts:
        keys = [metric.key for metric in config.catalogue.headlines if metric.key in whole["metrics"]][:4]
        console.print(_table(["part", "samples", *keys], [_part_row(part, keys) for part in parts[:_PARTS_SHOWN]]))
        if len(parts) > _PARTS_SHOWN:
            console.print(f"{len(parts) - _PARTS_SHOWN} more parts are in the output of --json.")
    alerts = sorted(summary["alerts"], key=lambda alert: alert["severity"] != "critical")
    console.print(f"Alerts that would have fired: {len(alerts) or 'none'}", style="bold")
    for alert in alerts[:_ALERTS_SHOWN]:
        end = f"to {alert['ended'][:16]}" if alert["ended"] else "and still firing"
        grouped = ", part of an earlier incident" if alert["part_of"] else ""
        title = f"{alert['name']} ({alert['severity']}{grouped}) from {alert['started'][:16]} {end}"
        console.print(title, style="red" if alert["severity"] == "critical" else "yellow", soft_wrap=True)
        console.print(plain(f"  {alert['fired_on']}"), soft_wrap=True)
    if len(alerts) > _ALERTS_SHOWN:
        console.print(f"{len(alerts) - _ALERTS_SHOWN} more alerts are in the output of --json.")

    for review in summary.get("reviews", ()):
        console.print(f"On {review['made'][:10]}: {review['verdict']}")
    console.print(f"Verdict: {summary['verdict']}", style="bold")
    console.print(plain(f"  {summary['review']['reason']}"), soft_wrap=True)
