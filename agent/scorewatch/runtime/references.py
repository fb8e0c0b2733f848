"""References that a user asks for: from stored days, from a holdout file, or from stated values."""

from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec

from scorewatch.config.monitor import MonitorConfig
from scorewatch.config.stream import STREAMS, StreamConfig
from scorewatch.errors import UserError, did_you_mean
from scorewatch.reference.building import build
from scorewatch.reference.reference import Reference, stated
from scorewatch.runtime.replay import replay
from scorewatch.state.reader import StoredMonitor
from scorewatch.time import DAY, FOREVER, NEVER, date_text, floor
from scorewatch.windows.history import Period


def _too_little(config: MonitorConfig, where: str) -> UserError:
    task = config.catalogue.reading_type
    return UserError(f"{where} fewer than the {task.enough} labelled {task.evidence_unit} that a reference needs.")


def from_dates(config: MonitorConfig, stored: StoredMonitor, start: int, end: int) -> Reference:
    state = stored.state
    if end > (settled := floor(state.history.settled, DAY)):
        last = f"The last settled day is {date_text(settled - 1)}" if settled > 0 else "No day has settled yet"
        raise UserError(f"A reference is made of settled days only. {last}.")
    engine = stored.engine
    days = engine.history.panes.days(start, end)
    if not days or not (reference := build(engine.history, days, "dates", engine.watched, state.engine.rolled_back)):
        raise _too_little(config, "Those days hold")
    return reference


def from_version(
    config: MonitorConfig, stored: StoredMonitor, version: str, start: int | None, end: int | None
) -> Reference:
    """From its first `reference_days` settled days, unless dates are given."""
    engine = stored.engine
    history = engine.history
    known = history.state.versions.entries
    if version not in known:
        raise UserError(f"This monitor has seen no version `{version}`. {did_you_mean(version, known)}")
    period = Period(start or known[version].first, min(end or FOREVER, floor(history.state.settled, DAY)))
    days = [day for day in history.panes.days(*period) if version in history.panes.versions(day, day + DAY)]
    days = days if start else days[: config.reference_days]
    if not days or not (reference := build(history, days, "version", engine.watched, version=version)):
        raise _too_little(config, f"The settled days of version {version} hold")
    return reference


def from_holdout(config: MonitorConfig, path: Path) -> Reference:
    """The file has both halves in each row, under the fields' own names or those that the config maps them to."""
    streams = {}
    for name in STREAMS:
        mapped = {key: source for key, source in config.sources(name)[0].fields.items() if key not in ("id", "ts")}
        fields: dict[str, object] = {
            key: {"first": [key, source]} if source.constant is None and not source.columns else key
            for key, source in mapped.items()
        }
        fields |= {key: source for key, source in mapped.items() if source.columns}
        streams[name] = [StreamConfig.model_validate({"files": path.absolute(), "fields": fields})]
    task = type(config.task).model_validate(config.task.model_dump(exclude_unset=True, exclude={"default_label"}))
    alone = config.model_copy(
        update=streams | {"task": task, "horizon": None, "start": None, "exclude": [], "shadow": []}
    )
    with TemporaryDirectory(prefix="scorewatch-") as folder:
        engine = replay("holdout", alone, Path(folder)).engine
        reference = build(engine.history, engine.history.panes.days(NEVER, FOREVER), "holdout", engine.watched)
    if reference is None:
        raise _too_little(config, f"{path} holds")
    # Every row of a holdout has its label at once, which says nothing of production.
    levels = {key: level for key, level in reference.levels.items() if not key.startswith("label_")}
    return msgspec.structs.replace(reference, levels=levels, period=None)


def from_values(config: MonitorConfig, pairs: list[str]) -> Reference:
    metrics = config.catalogue.metrics
    values = {}
    for key, _, text in (pair.partition("=") for pair in pairs):
        if key not in metrics:
            raise UserError(f"This monitor has no metric `{key}`. {did_you_mean(key, metrics)}")
        try:
            values[key] = float(text)
        except ValueError:
            raise UserError(f"Write the value like {key}=0.58.") from None
        if not metrics[key].range[0] <= values[key] <= metrics[key].range[1] or abs(values[key]) > 1e30:
            raise UserError(f"`{key}` lies between {metrics[key].range[0]:g} and {metrics[key].range[1]:g}.")
    return stated(values, "values")
