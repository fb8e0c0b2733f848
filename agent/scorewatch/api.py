"""`scorewatch.replay`: a backtest of tables or files, through the same engine as the command."""

import html
import os
import re
from copy import deepcopy
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from scorewatch.config.loading import parse
from scorewatch.errors import UserError
from scorewatch.onboarding.mismatch import why_nothing_joins
from scorewatch.review.document import Review
from scorewatch.runtime.backtest import Backtest
from scorewatch.runtime.replay import NothingJoined
from scorewatch.runtime.replay import replay as replay_files

_NAME = "model"


class Result:
    """What a replay found. In a notebook it shows as the report."""

    def __init__(self, backtest: Backtest) -> None:
        self._backtest = backtest

    @property
    def metrics(self) -> pa.Table:
        """A row for each metric of the whole population, each version and each segment value."""
        rows = [
            {key: result[key] for key in ("version", "segment", "segment_value")} | {"metric": name} | found
            for result in self._backtest.summary["results"]
            for name, found in result["metrics"].items()
        ]
        texts = dict.fromkeys(("metric", "version", "segment", "segment_value"), pa.string())
        return pa.Table.from_pylist(rows, pa.schema(texts | dict.fromkeys(("value", "lower", "upper"), pa.float64())))

    @property
    def alerts(self) -> pa.Table:
        """A row for each alert that would have fired."""
        incidents = self._backtest.summary["alerts"]
        texts = [
            "name",
            "severity",
            "started",
            "ended",
            "feature",
            "version",
            "segment",
            "segment_value",
            "metric",
            "onset",
            "fired_on",
            "began",
        ]
        schema = pa.schema(
            dict.fromkeys(texts, pa.string()) | {"part_of": pa.int64(), "details": pa.list_(pa.string())}
        )
        table = pa.Table.from_pylist(incidents, schema)
        for name in ("started", "ended", "began"):
            table = table.set_column(texts.index(name), name, table[name].cast(pa.timestamp("us", "UTC")))
        return table

    @property
    def verdict(self) -> str:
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
        streams = {"predictions": _sources(predictions, folder / "predictions")}
        if outcomes is None or outcomes is predictions:
            streams["outcomes"] = [{"files": source["files"]} for source in streams["predictions"]]
        else:
            streams["outcomes"] = _sources(outcomes, folder / "outcomes")
        config = parse({"monitors": {_NAME: {"task": task} | streams | settings}}, Path.cwd()).monitors[_NAME]
        weeks: list[Review] | None = [] if reviews else None
        try:
            monitor = replay_files(_NAME, config, folder, reviews=weeks)
        except NothingJoined as error:
            raise UserError(f"{error} {why_nothing_joins(config)}") from None
        except UserError as error:
            raise UserError(re.sub(rf"{re.escape(name)}/(\w+)-\d+\.parquet", r"the table of \1", str(error))) from None
    return Result(Backtest(_NAME, monitor, (None, None), weeks))


def _sources(given: Any, stem: Path) -> list[dict[str, Any]]:
    """Tables are written as Parquet, so that they are read just as files are."""
    sources = []
    for place, each in enumerate(given if isinstance(given, list | tuple) else [given]):
        source = dict(each) if isinstance(each, dict) and "files" in each else {"files": each}
        data = source["files"]
        if isinstance(data, str | os.PathLike):
            source["files"] = os.fspath(data)
        elif not isinstance(data, list):
            source["files"] = f"{stem}-{place}.parquet"
            pq.write_table(
                _as_arrow(data), source["files"], compression="none", use_dictionary=False, write_statistics=False
            )
        sources.append(source)
    return sources


def _as_arrow(data: Any) -> pa.Table:
    try:
        if type(data).__module__.startswith("pandas"):
            return pa.Table.from_pandas(data, preserve_index=any(data.index.names))
        return data.to_arrow() if hasattr(data, "to_arrow") else pa.table(data)
    except (pa.ArrowException, TypeError, ValueError) as error:
        raise UserError(
            f"Expected a pandas, Polars or Arrow table with one type in each column, or a path: {error}"
        ) from None
