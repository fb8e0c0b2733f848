"""The benchmark jobs: seeded predictions and their outcomes, each file sorted by time.

Predictions span seven days of March 2026, unless a job asks for more.
Each has exactly one outcome, up to 47 hours later and 6 on average.
`binary` is the reference job; `csv`, `parquet` and `mapped` hold the same events in other shapes.

    python -m benchmarks.jobs binary /tmp/binary --size 1000000
"""

import argparse
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.parquet as pq

END = np.datetime64("2026-03-09T00:00:00", "ms")
HOUR_MS = 3_600_000

MEAN_DELAY_MS = 6 * HOUR_MS
MAX_DELAY_MS = 47 * HOUR_MS
VERSIONS = ["v1", "v2"]
REGIONS = ["us-east", "us-west", "eu-west", "eu-north", "ap-south", "ap-east", "sa-east", "af-south"]
DEVICES = ["ios", "android", "web"]
CLASSES = ["billing", "bug", "cancel", "delivery", "feature", "login", "other", "refund", "sales", "security"]
SERVED_ITEMS = 10
CHUNK_ROWS = 65_536

Columns = dict[str, np.ndarray]
Row = dict[str, Any]


def _binary(rng: np.random.Generator, size: int) -> tuple[Columns, Columns]:
    """Calibrated scores with a mean, and so a prevalence, of 2%."""
    log_odds = rng.normal(-6.55, 2.6, size)
    score = (1 / (1 + np.exp(-log_odds))).clip(1e-6, 1 - 1e-6).round(6)
    return {"score": score}, {"label": (rng.random(size) < score).astype(np.int8)}


def _multiclass(rng: np.random.Generator, size: int) -> tuple[Columns, Columns]:
    """Calibrated probabilities in ten-thousandths, none zero, summing to one, with a single largest."""
    shares = (rng.dirichlet(np.full(len(CLASSES), 0.15), size) * 9_980).astype(np.int16) + 1
    shares[np.arange(size), shares.argmax(axis=1)] += 10_000 - shares.sum(axis=1)
    label = (shares.cumsum(axis=1, dtype=np.int16) <= rng.integers(10_000, size=(size, 1))).sum(axis=1)
    return {"probabilities": shares / 10_000}, {"label": np.array(CLASSES, object)[label]}


def _regression(rng: np.random.Generator, size: int) -> tuple[Columns, Columns]:
    prediction = rng.lognormal(3.3, 0.5, size)
    return {"prediction": prediction.round(2)}, {"actual": (prediction * rng.lognormal(0, 0.2, size)).round(2)}


def _ranking(rng: np.random.Generator, size: int) -> tuple[Columns, Columns]:
    """Distinct items, the earlier ones more often relevant. One more candidate is judged but never served."""
    shape = (size, SERVED_ITEMS + 1)
    candidates = rng.integers(1, 9_000, shape, np.int32).cumsum(axis=1, dtype=np.int32)
    relevant = rng.random(shape, np.float32) < 0.6 / np.arange(1, SERVED_ITEMS + 2)
    grades = relevant * rng.integers(1, 4, shape, np.int8)
    return {"items": candidates[:, :SERVED_ITEMS]}, {"relevance": np.stack([candidates, grades], axis=2)}


def _name_classes(row: Row) -> Row:
    if "probabilities" in row:
        row["probabilities"] = dict(zip(CLASSES, row["probabilities"], strict=True))
    return row


def _name_items(row: Row) -> Row:
    if "items" in row:
        row["items"] = [f"p{item}" for item in row["items"]]
    else:
        row["relevance"] = {f"p{item}": grade for item, grade in row["relevance"] if grade}
    return row


def _nest(row: Row) -> Row:
    if "label" in row:
        return {"txn": {"id": row["id"]}, "resolved_at": row["ts"], "label": "fraud" if row["label"] else "ok"}
    return {
        "txn": {"id": row["id"], "region": row["region"], "device": row["device"]},
        "scored_at": row["ts"],
        "model": {"version": row["version"]},
        "output": {"p_fraud": row["score"]},
    }


@dataclass(frozen=True)
class Job:
    draw: Callable[[np.random.Generator, int], tuple[Columns, Columns]]
    suffix: str = "jsonl"
    reshape: Callable[[Row], Row] = lambda row: row


JOBS = {
    "binary": Job(_binary),
    "csv": Job(_binary, "csv"),
    "parquet": Job(_binary, "parquet"),
    "mapped": Job(_binary, reshape=_nest),
    "multiclass": Job(_multiclass, reshape=_name_classes),
    "regression": Job(_regression),
    "ranking": Job(_ranking, reshape=_name_items),
}


def write_job(name: str, folder: Path, size: int, seed: int = 0, days: int = 7) -> tuple[Path, Path]:
    """Write `size` predictions and as many outcomes to `folder`, and return the two paths."""
    if size < 1:
        raise ValueError(f"size is {size}; a job needs at least one prediction")
    job = JOBS[name]
    rng = np.random.default_rng(seed)
    ids = _uuids(rng, size)
    predicted_at = END - np.timedelta64(days, "D") + np.sort(rng.integers(days * 24 * HOUR_MS, size=size))
    known_at = predicted_at + rng.exponential(MEAN_DELAY_MS, size).clip(1, MAX_DELAY_MS).astype(np.int64)
    version, region, device = (rng.choice(np.array(names, object), size) for names in (VERSIONS, REGIONS, DEVICES))
    output, truth = job.draw(rng, size)

    folder.mkdir(parents=True, exist_ok=True)
    paths = folder / f"predictions.{job.suffix}", folder / f"outcomes.{job.suffix}"
    predictions = {"id": ids, "ts": predicted_at, "version": version, **output, "region": region, "device": device}
    for path, columns in zip(paths, (predictions, {"id": ids, "ts": known_at, **truth}), strict=True):
        chunks = _chunks_by_time(columns)
        if job.suffix == "parquet":
            _write_parquet(path, chunks)
        elif job.suffix == "csv":
            _write_csv(path, columns, _rows(chunks))
        else:
            _write_json_lines(path, map(job.reshape, _rows(chunks)))
    return paths


def _uuids(rng: np.random.Generator, size: int) -> np.ndarray:
    digits = np.frombuffer(b"0123456789abcdef", np.uint8)
    text = digits[rng.integers(16, size=(size, 36), dtype=np.uint8)]
    text[:, [8, 13, 18, 23]] = ord("-")
    text[:, 14] = ord("4")
    text[:, 19] = digits[rng.integers(8, 12, size)]
    return text.view("S36").ravel()


def _chunks_by_time(columns: Columns) -> Iterator[Columns]:
    order = np.argsort(columns["ts"], kind="stable")
    for start in range(0, len(order), CHUNK_ROWS):
        chunk = {name: column[order[start : start + CHUNK_ROWS]] for name, column in columns.items()}
        yield {**chunk, "id": chunk["id"].astype(str)}


def _rows(chunks: Iterable[Columns]) -> Iterator[Row]:
    for chunk in chunks:
        chunk["ts"] = np.datetime_as_string(chunk["ts"], timezone="UTC")
        for values in zip(*(column.tolist() for column in chunk.values()), strict=True):
            yield dict(zip(chunk, values, strict=True))


def _write_json_lines(path: Path, rows: Iterable[Row]) -> None:
    with path.open("wb") as file:
        file.writelines(orjson.dumps(row, option=orjson.OPT_APPEND_NEWLINE) for row in rows)


def _write_csv(path: Path, header: Iterable[str], rows: Iterable[Row]) -> None:
    with path.open("w") as file:
        file.write(",".join(header) + "\n")
        file.writelines(",".join(map(str, row.values())) + "\n" for row in rows)


def _write_parquet(path: Path, chunks: Iterable[Columns]) -> None:
    tables = [pa.table({**chunk, "ts": pa.array(chunk["ts"], pa.timestamp("ms", "UTC"))}) for chunk in chunks]
    pq.write_table(pa.concat_tables(tables), path, row_group_size=CHUNK_ROWS)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("job", choices=JOBS)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--size", type=int, default=1_000_000, help="number of predictions")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    print(*write_job(arguments.job, arguments.folder, arguments.size, arguments.seed), sep="\n")
