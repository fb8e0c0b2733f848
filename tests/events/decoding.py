"""Decodes records without a source or a join, and gives events as plain rows."""

import json
from pathlib import Path

from scorewatch.columns import Coded, Ragged
from scorewatch.config.loading import parse
from scorewatch.events.decoder import Decoder
from scorewatch.events.faults import BLANK
from scorewatch.sources.packed import Packed
from scorewatch.sources.source import Chunk, Envelope
from scorewatch.time import parse_instant

TS = "2026-03-02T10:00:00Z"
AT, NOW = parse_instant(TS), parse_instant("2026-06-01")


def monitor(task="binary", predictions=None, outcomes=None, **settings):
    streams = {"predictions": {"topic": "p"} | (predictions or {}), "outcomes": {"topic": "o"} | (outcomes or {})}
    config = {"kafka": {"bootstrap_servers": "localhost:9092"}, "monitors": {"m": {"task": task} | streams | settings}}
    return parse(config, Path()).monitors["m"]


def chunk(data, kind="json", envelopes=None, **more):
    data = {bytes: Packed.of_lines, list: Packed.of}.get(type(data), lambda table: table)(data)
    stamps = [AT // 1000] * (len(data) if envelopes else 1)
    return Chunk("p", kind, data, "line {}".format, dict, lambda: stamps, envelopes and (lambda: envelopes), **more)


def encoded(record):
    return record if isinstance(record, bytes | None) else json.dumps(record).encode()


def lines(*records):
    return chunk(b"".join(encoded(record) + b"\n" for record in records))


def messages(*records, key=None, headers=()):
    return chunk(list(map(encoded, records)), envelopes=[Envelope(key, headers)] * len(records))


def table(header, *rows):
    return chunk(b"".join(row + b"\n" for row in rows), "csv", head=header + b"\n", first_line=1)


def decode(config, records, stream="predictions"):
    """For each record, its events as rows and the reasons for which any were left out."""
    classes = config.task.named_classes()
    decoded = Decoder(config, stream, config.sources(stream)[0], classes, None).decode(records, NOW)
    results = [[] for _ in range(decoded.record_count)]
    for row, record in enumerate(decoded.records.tolist()):
        cells = {name: _cell(column, row) for name, column in decoded.events.items()}
        absent = ("origin", "written", "line") if not cells.get("origin") else ("line",)  # these depend on the batch
        results[record].append({name: cell for name, cell in cells.items() if name not in absent})
    for fault in decoded.faults:
        results[fault.record] += [fault.reason] * (fault.reason != BLANK)
    return results


def only(config, records, stream="predictions"):
    ((result,),) = decode(config, records, stream)
    return result


def _cell(column, row):
    if isinstance(column, Ragged):
        return column.values[column.offsets[row] : column.offsets[row + 1]].tolist()
    if isinstance(column, Coded):
        return column.names[column.codes[row]]
    return None if column[row] != column[row] else column[row].item()
