"""`scorewatch.replay`: a backtest of tables or files, through the same engine as the command."""

import html
import os
import re
from copy import deepcopy
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pyarrow as pa

from scorewatch.config.loading import parse
from scorewatch.config.monitor import MonitorConfig
from scorewatch.config.stream import STREAMS
from scorewatch.errors import UserError, did_you_mean
from scorewatch.events.paths import heading, top_headings
from scorewatch.onboarding.mismatch import why_nothing_joins
from scorewatch.review.document import Review, Verdict
from scorewatch.runtime.backtest import Backtest
from scorewatch.runtime.replay import NothingJoined
from scorewatch.runtime.replay import replay as replay_files
from scorewatch.tables import write_table
from scorewatch.tasks.registry import TASKS

_NAME = "model"
_TIME = pa.timestamp("us", "UTC")
_SCOPE = dict.fromkeys(("version", "segment", "segment_value"), pa.string())
_METRICS = pa.schema({"metric": pa.string(), **_SCOPE, **dict.fromkeys(("value", "lower", "upper"), pa.float64())})
_ALERTS = pa.schema(
    {
        "number": pa.int64(),
        "name": pa.string(),
        "severity": pa.string(),
        "began": _TIME,
        "started": _TIME,
        "ended": _TIME,
        "feature": pa.string(),
        "metric": pa.string(),
        **_SCOPE,
        "onset": pa.string(),
        "fired_on": pa.string(),
        "details": pa.list_(pa.string()),
        "part_of": pa.int64(),
    }
)


class Result:
    """What a replay found. In a notebook it shows as the report."""

    def __init__(self, backtest: Backtest) -> None:
        self._backtest = backtest

    @property
    def metrics(self) -> pa.Table:
        """A row for each metric of the whole population, each version and each segment value."""
        rows = [
            {"metric": name, **{key: result[key] for key in _SCOPE}, **estimate}
            for result in self._backtest.summary["results"]
            for name, estimate in result["metrics"].items()
        ]
        return pa.Table.from_pylist(rows, _METRICS)

    @property
    def alerts(self) -> pa.Table:
        """A row for each alert that would have fired."""
        with_times_as_text = pa.schema(f.with_type(pa.string()) if f.type == _TIME else f for f in _ALERTS)
        return pa.Table.from_pylist(self._backtest.summary["alerts"], with_times_as_text).cast(_ALERTS)

    @property
    def verdict(self) -> Verdict:
        return self._backtest.verdict.verdict

    @property
    def reason(self) -> str:
        return self._backtest.verdict.reason

    def to_dict(self) -> dict[str, Any]:
        """One monitor of `scorewatch replay --json`."""
        return deepcopy(self._backtest.summary)

    def to_html(self) -> str:
        """The report, as one page."""
        from scorewatch.outputs.pages import report_page

        return report_page([self._backtest.review])

    def _repr_html_(self) -> str:
        """In a frame, so that its styles and the notebook's stay apart."""
        page = html.escape(self.to_html())
        style = "width:100%;height:800px;border:0"
        return f'<iframe sandbox="allow-scripts allow-downloads" style="{style}" srcdoc="{page}"></iframe>'

    def __repr__(self) -> str:
        return f"<scorewatch.Result: {self.verdict}. {self.reason}>"


def replay(predictions: Any, outcomes: Any = None, *, task: str, reviews: bool = False, **settings: Any) -> Result:
    """Join predictions with their outcomes, and find what the agent would have.

    Each is a pandas, Polars or Arrow table, a path or glob, or a list of those. To map fields, give a stream's keys as
    in a config, with the table or path under `files`. Without `outcomes`, the labels are beside the predictions.
    `settings` are a monitor's other keys. With `reviews`, `to_dict()` has each week's verdict. Raises `UserError`.
    """
    with TemporaryDirectory(prefix="scorewatch-") as name:
        folder = Path(name)
        columns: dict[Path, list[str]] = {}
        served = _sources(predictions, folder / "predictions", columns)
        if outcomes is None or outcomes is predictions:
            labels = [_take_labels(source, task) for source in served]
        else:
            labels = _sources(outcomes, folder / "outcomes", columns)
        document = _as_in_yaml({"task": task, "predictions": served, "outcomes": labels, **settings})
        weeks: list[Review] | None = [] if reviews else None
        try:
            config = parse({"monitors": {_NAME: document}}, Path.cwd()).monitors[_NAME]
            _check_columns(config, columns)
            monitor = replay_files(_NAME, config, folder, reviews=weeks)
        except NothingJoined as error:
            raise UserError(_in_the_callers_terms(f"{error} {why_nothing_joins(config)}", folder)) from None
        except UserError as error:
            raise UserError(_in_the_callers_terms(str(error), folder)) from None
        return Result(Backtest(_NAME, monitor, (None, None), weeks))


def _in_the_callers_terms(message: str, folder: Path) -> str:
    """The caller knows of no monitor, and of no temporary file."""
    message = re.sub(rf"^(Monitor {_NAME}: |monitors\.{_NAME}\.)", "", message, flags=re.MULTILINE)
    return re.sub(rf"{re.escape(str(folder))}/(\w+)-\d+\.parquet", r"the table of \1", message)


def _as_in_yaml(value: Any) -> Any:
    """Python has more ways than a config has to write a list, a path or a duration."""
    if isinstance(value, dict):
        return {key: _as_in_yaml(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_as_in_yaml, value))
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, timedelta):
        return f"{value.total_seconds():f}s"
    if hasattr(value, "tolist"):  # of numpy and pandas
        return _as_in_yaml(value.tolist())
    return int(value) if isinstance(value, float) and value.is_integer() else value  # as a table's 2.0 is read


def _sources(given: Any, stem: Path, columns: dict[Path, list[str]]) -> list[dict[str, Any]]:
    """Each table becomes a file, and is added to `columns`."""

    def file_of(each: Any) -> Any:
        if isinstance(each, str | os.PathLike):
            return each
        path = Path(f"{stem}-{len(columns)}.parquet")
        columns[path] = write_table(each, path)
        return path

    sources = [each if isinstance(each, dict) and "files" in each else {"files": each} for each in _listed(given)]
    return [source | {"files": list(map(file_of, _listed(source["files"])))} for source in sources]


def _listed(given: Any) -> list[Any]:
    return list(given) if isinstance(given, list | tuple) else [given]


def _check_columns(config: MonitorConfig, columns: dict[Path, list[str]]) -> None:
    """A field that is named must be in its tables. A misspelt weight or segment would otherwise pass for absent."""
    named = [*config.distinct_by, *(field for segment in config.segments for field in segment.fields)]
    for stream in STREAMS:
        for source in config.sources(stream):
            if not all(path in columns for path in source.files):
                continue
            names = [name for path in source.files for name in columns[Path(path)]]
            paths = [way.path for way in source.fields.values() if way.path and not way.path.startswith("$")]
            if stream == "predictions" and len(config.predictions) == 1:  # one of several may well lack a segment
                paths += [field for field in named if field not in source.fields]
            for path in paths:
                if top_headings([path]).isdisjoint(map(heading, names)):
                    raise UserError(f"The {stream} have no column `{path}`. {did_you_mean(path, names)}")


def _take_labels(source: dict[str, Any], task: str) -> dict[str, Any]:
    """The outcomes that are beside these predictions. They are read alike, and what concerns only them moves over."""
    own_fields = TASKS[task].outcome_fields if task in TASKS else ()
    fields = source.get("fields", {})
    labels = source | {"fields": {name: path for name, path in fields.items() if name in own_fields}}
    source["fields"] = {name: path for name, path in fields.items() if name not in own_fields}
    for key in "withdraw", "tombstones", "ties":
        source.pop(key, None)
    return labels
