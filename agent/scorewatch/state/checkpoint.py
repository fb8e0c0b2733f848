"""What one checkpoint holds, and the settings that cannot change under it."""

from typing import Any

import msgspec

from scorewatch.config.monitor import MonitorConfig
from scorewatch.errors import UserError
from scorewatch.feed.feed import FeedState
from scorewatch.monitor import MonitorState

FORMAT = 2


class Checkpoint(msgspec.Struct):
    """The numbers and the source positions, which are only ever saved together."""

    frozen: dict[str, Any]
    monitor: MonitorState = msgspec.field(default_factory=MonitorState)
    feed: FeedState = msgspec.field(default_factory=FeedState)
    saved_at: int = 0


def frozen_settings(config: MonitorConfig, clustered: bool) -> dict[str, Any]:
    """Those that shaped the ledger's rows. Under other values, old and new rows could not be added up."""
    task = config.task
    settings = {"task": task.name, "distinct_by": config.distinct_by}
    settings |= {key: getattr(task, key) for key in task.decoding}
    if clustered:  # shards must agree on the codes of classes, and on who has read which outcomes
        return settings | {"classes": task.fixed_classes(), "co_partitioned": config.co_partitioned}
    return settings


def check_frozen(name: str, stored: dict[str, Any], present: dict[str, Any]) -> None:
    for key, value in present.items():
        extended = key == "classes" and value[: len(stored[key])] == stored[key]
        if stored[key] != value and not extended:
            raise UserError(
                f"monitors.{name}.{key} was {stored[key]} and is now {value}, so stored numbers and new ones would not "
                f"add up. Change it back, or rename the monitor to start afresh and keep the old state, or delete "
                f"that state with `scorewatch forget {name}`."
            )
