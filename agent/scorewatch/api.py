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
import pyarrow.parquet as pq

from scorewatch.config.loading import parse
from scorewatch.errors import UserError
from scorewatch.onboarding.mismatch import why_nothing_joins
from scorewatch.review.document import Review, Verdict
from scorewatch.runtime.backtest import Backtest
from scorewatch.runtime.replay import NothingJoined
from scorewatch.runtime.replay import replay as replay_files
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
        served = _sources(predictions, folder / "predictions")
        if outcomes is None or outcomes is predictions:
            labels = [_take_labels(source, task) for source in served]
        else:
            labels = _sources(outcomes, folder / "outcomes")
        document = _as_in_yaml({"task": task, "predictions": served, "outcomes": labels, **settings})
        weeks: list[Review] | None = [] if reviews else None
        try:
            config = parse({"monitors": {_NAME: document}}, Path.cwd()).monitors[_NAME]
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
    return value.tolist() if hasattr(value, "tolist") else value  # of numpy and pandas


def _sources(given: Any, stem: Path) -> list[dict[str, Any]]:
    """Tables are written as Parquet, so that they are read just as files are."""
    sources = []
    for place, each in enumerate(given if isinstance(given, list | tuple) else [given]):
        source = dict(each) if isinstance(each, dict) and "files" in each else {"files": each}
        if not isinstance(source["files"], str | os.PathLike | list):
            table = _as_arrow(source["files"])
            source["files"] = f"{stem}-{place}.parquet"
            pq.write_table(table, source["files"], compression="none", use_dictionary=False, write_statistics=False)
        sources.append(source)
    return sources


def _take_labels(source: dict[str, Any], task: str) -> dict[str, Any]:
    """The outcomes that are beside these predictions. They are read alike, and what concerns only them moves over."""
    own_fields = TASKS[task].outcome_fields if task in TASKS else ()
    fields = source.get("fields", {})
    labels = source | {"fields": {name: path for name, path in fields.items() if name in own_fields}}
    source["fields"] = {name: path for name, path in fields.items() if name not in own_fields}
    for key in "withdraw", "tombstones", "ties":
        source.pop(key, None)
    return labels


def _as_arrow(data: Any) -> pa.Table:
    try:
        if hasattr(data, "select_dtypes"):
            return _from_pandas(data)
        if hasattr(data, "collect"):  # a lazy frame of Polars
            data = data.collect()
        table = data.to_arrow() if hasattr(data, "to_arrow") else data
        return pa.table(table)
    except (pa.ArrowException, TypeError, ValueError) as error:
        found = f"This {type(data).__name__} could not be read as a table ({error})."
        raise UserError(f"{found} Give a pandas or Polars DataFrame, an Arrow table or a path.") from None


def _from_pandas(frame: Any) -> pa.Table:
    """A named index counts as a column. A column of mixed types is read as text, as it would be from CSV."""
    if any(frame.index.names):
        frame = frame.reset_index(drop=frame.index.name in frame.columns)
    columns = {}
    for name, column in frame.items():
        try:
            columns[str(name)] = pa.array(column, from_pandas=True)
        except (pa.ArrowInvalid, pa.ArrowTypeError):
            columns[str(name)] = pa.array(column.astype("string"), from_pandas=True)
    return pa.table(columns)
