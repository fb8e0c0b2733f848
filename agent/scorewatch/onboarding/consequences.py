"""What a config would do to the state that is stored."""

from collections.abc import Iterator
from typing import Any

from scorewatch.config.root import Config, monitor_folder
from scorewatch.formatting import counted
from scorewatch.state.local import DATABASE
from scorewatch.state.reader import StoredMonitor, read_state
from scorewatch.state.requests import current_start
from scorewatch.state.shared import stored_shards
from scorewatch.state.storage import Storage
from scorewatch.time import FOREVER, NEVER, date_text, duration_text
from scorewatch.windows.panes import WHOLE


def consequences(config: Config, name: str) -> Iterator[str]:
    """Raises `UserError` if the agent would refuse it."""
    if config.cluster and not stored_shards(current_start(Storage.of_monitor(config, name))[1]):
        return
    if not config.cluster and not (monitor_folder(config.state_dir, name) / DATABASE).exists():
        return
    with read_state(config, name) as stored:
        yield from _consequences(stored)


def _consequences(stored: StoredMonitor) -> Iterator[str]:
    history = stored.history
    state = history.state
    days = history.panes.days(NEVER, FOREVER)
    if not days:
        return
    for segment in history.config.segments:
        if not state.segments[segment.name].entries:
            yield f"Segment `{segment.name}` covers predictions from now on. `scorewatch rebuild` gives it its past."
    if state.recipe in history.recipes.present:
        return
    changes = history.recipes.changes_since(state.recipe)
    cause = " and ".join(f"`{key}` changes from {_shown(key, old)} to {_shown(key, new)}" for key, old, new in changes)
    reached = [day for day in days if day >= stored.state.ledger.cutoff]
    renewed = f"{counted(len(reached), 'day')} of history will be worked out again from the ledger, in the background"
    yield f"{cause or 'New metrics need new sums'}, so {renewed}."
    if older := [day for day in days if day < stored.state.ledger.cutoff]:
        reading = history.day(WHOLE, older[-1])
        as_stored = history.catalogue.estimates(history.catalogue.read([reading.accumulator]))
        lost = [key for key in as_stored if history.catalogue[key].of(reading) is None]
        absent = ", ".join(lost) if lost else "the new metrics"
        yield f"The ledger does not reach {date_text(older[-1])} and before, so there {absent} will be absent."


def _shown(key: str, value: Any) -> str:
    return "none" if value is None else duration_text(value) if key == "horizon" else str(value)
