"""A replay as commands run it: with a progress bar, and with a look at the ids when nothing joins."""

import sys
from pathlib import Path

from scorewatch.config.monitor import MonitorConfig
from scorewatch.monitor import Monitor
from scorewatch.review.document import Review
from scorewatch.runtime.replay import NothingJoined, replay


def replay_with_progress(
    name: str, config: MonitorConfig, folder: Path, reviews: list[Review] | None = None
) -> Monitor:
    try:
        if not sys.stderr.isatty():
            return replay(name, config, folder, reviews=reviews)
        from rich.console import Console
        from rich.progress import Progress

        with Progress(console=Console(stderr=True), transient=True) as bar:
            task = bar.add_task(f"Replaying {name}")
            return replay(
                name, config, folder, lambda done, total: bar.update(task, completed=done, total=total), reviews
            )
    except NothingJoined as error:
        from scorewatch.onboarding.mismatch import why_nothing_joins

        raise NothingJoined(f"{error} {why_nothing_joins(config)}") from None
