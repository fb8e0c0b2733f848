from pathlib import Path
from typing import Annotated, Any

import typer

from scorewatch.errors import UserError


def _column(meaning: str) -> Any:
    return typer.Option(metavar="PATH", help=meaning, rich_help_panel="Columns, where the sample leaves a doubt")


def init(
    predictions: Annotated[list[str], typer.Option(metavar="FILE", help="A file or a glob; with --kafka, a topic.")],
    outcomes: Annotated[list[str] | None, typer.Option(metavar="FILE", help="Default: beside the predictions.")] = None,
    kafka: Annotated[str | None, typer.Option(metavar="HOST:PORT", help="Sample topics on this broker.")] = None,
    like: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Take the broker, with TLS and SASL, from this config.")
    ] = None,
    schema_registry: Annotated[str | None, typer.Option(metavar="URL", help="For Avro and Protobuf.")] = None,
    kind: Annotated[str | None, typer.Option("--format", help="json, csv, parquet, avro or protobuf.")] = None,
    time_format: Annotated[str | None, typer.Option(help="For times such as 01/02/2026: '%d/%m/%Y'.")] = None,
    encoding: Annotated[str | None, typer.Option(help="Of text files that are not UTF-8.")] = None,
    id_column: Annotated[str | None, _column("The id that outcomes refer to.")] = None,
    outcome_id_column: Annotated[str | None, _column("Its name in the outcomes.")] = None,
    time_column: Annotated[str | None, _column("When a prediction was made.")] = None,
    outcome_time_column: Annotated[str | None, _column("When its outcome became known.")] = None,
    output_column: Annotated[str | None, _column("The model's score, class, number or list.")] = None,
    label_column: Annotated[str | None, _column("What came to pass.")] = None,
    task: Annotated[str | None, typer.Option(help="Default: guessed from the events.")] = None,
    name: Annotated[str, typer.Option(help="The monitor's name.")] = "model",
    out: Annotated[Path, typer.Option(metavar="FILE", help="Where to write the config.")] = Path("scorewatch.yaml"),
) -> None:
    """Draft a config from sample events."""
    from scorewatch.config.loading import load
    from scorewatch.onboarding.draft import draft

    if out.exists():
        raise UserError(f"{out} exists. Name another file with --out.")
    top: dict[str, Any] = {}
    if like:
        top = load(like).model_dump(mode="json", include={"kafka", "schema_registry"}, exclude_unset=True)
    top |= {"kafka": {"bootstrap_servers": kafka.split(",")}} if kafka else {}
    top |= {"schema_registry": schema_registry} if schema_registry else {}
    streams: dict[str, dict[str, Any]] = {}
    for stream, places in (("predictions", predictions), ("outcomes", outcomes or predictions)):
        # Labels often come as files though predictions are on a topic, and no topic's name holds these.
        topic = "kafka" in top and not set(places[0]) & set("/*") and not Path(places[0]).exists()
        streams[stream] = {"topic": places[0]} if topic else {"files": places}
        streams[stream] |= {"format": kind} if kind and (topic or "kafka" not in top) else {}
        streams[stream] |= {"time_format": time_format} if time_format else {}
        streams[stream] |= {"encoding": encoding} if encoding and not topic else {}
    told = {
        "predictions": {"id": id_column, "time": time_column, "output": output_column},
        "outcomes": {"id": outcome_id_column, "time": outcome_time_column, "label": label_column},
    }
    text = draft(name, top, streams, task, told, out.absolute().parent)
    out.write_text(text, encoding="utf-8")
    following = "run" if any("topic" in stream for stream in streams.values()) else "replay"
    print(f"{text}\nWrote {out}. Next: scorewatch check --sample -c {out}, then scorewatch {following} -c {out}")
