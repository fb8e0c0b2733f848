"""From state format 1 to 2. The names here are those that format 1 stored, whatever they are called today."""

from typing import Any

import msgspec

from scorewatch.time import DAY
from scorewatch.windows.recipes import FORMAT_1_RECIPE

_SUMS = (
    "predictions, censored, served, samples, labelled, joined, delay, output, served flags, served scores, scores, "
    "positives, confusion, scored, scored classes, log_loss, brier, log_loss of positives, brier of positives, "
    "probability of positives, calibration weight, calibration predicted, calibration observed, served classes, hits, "
    "misses, false alarms, errors, outputs, error, absolute, squared, size, absolute*size, nonzero, zero actuals, "
    "percentage, symmetric, actual, actual^2, actual^3, actual^3*actual, squared*actual, squared*actual*actual, "
    "lengths, first items, mrr, map, nothing relevant"
)


def upgrade(checkpoint: dict[str, Any]) -> None:
    settings = checkpoint["frozen"] = checkpoint.pop("meaning")
    monitor = checkpoint["monitor"]
    history = monitor["history"]
    engine = monitor["engine"] = monitor.pop("watcher")
    history["recipes"] = {FORMAT_1_RECIPE: _recipe(settings)}
    ledger = monitor["ledger"]
    for stream in ("predictions", "outcomes"):
        ledger[stream] = [[file] for file in ledger[stream]]
    ledger["unmatched"] = {}
    for hour, (_, unmatched) in ledger["hours"].items():
        day = hour // 24 * DAY
        ledger["unmatched"][day] = ledger["unmatched"].get(day, 0) + unmatched
    for reject in monitor["rejects"]:
        reject["seen"] = checkpoint["saved_at"]
    history["scored"] = engine["scored"]
    history["rhythms"] = engine["pipeline"]["rhythms"]
    output = engine["output"]
    engine["output"] = {
        "profile": output["profile"],
        "since": output["profile_from"],
        "frozen": output["profile_frozen"],
    }
    engine["projected"] = min(history["clocks"].values())
    learning = engine["learning"]
    if learning["reference"] and learning["reference"]["source"] in ("dates", "holdout"):
        learning["given"] = learning.pop("reference")
    for reference in filter(None, (learning.get("reference"), learning.get("given"))):
        parts = [values for segment in reference["segments"].values() for values in segment.values()]
        for levels in reference["levels"], *parts:
            for level in levels.values():
                level.append(reference["days"])
    memories = _memories(engine["pipeline"], output)
    engine["memories"] = {name: msgspec.msgpack.encode(memory) for name, memory in memories.items()}


def _recipe(settings: dict[str, Any]) -> dict[str, Any]:
    names = _SUMS.split(", ")
    names += [f"confusion {threshold}" for threshold in settings["threshold"][1:]]
    names += [f"{stem} {k}" for stem in ("precision", "recall", "hit_rate", "ndcg") for k in settings["k"]]
    if settings["quantile"] is not None:
        names.append("pinball")
    sums = [name + suffix for name in names for suffix in ("", "²", "*w")]
    return {"sums": sums, "settings": settings | {"threshold": settings["threshold"][0]}}


def _output_ranges(output: dict[str, Any]) -> dict[str, Any]:
    """Format 1 kept them by a span's length. A short span had at least 200 rows, and 0 now stands for a day."""
    keys = {"mean output": "output_mean", "flag rate": "served_flag_rate"}
    ranges = {}
    for name, seen in output["ranges"].items():
        words, _, span = name.rpartition(" ")
        ranges[f"{keys[words]} {0 if int(span) == DAY else 200}"] = seen
    return {"ranges": ranges, "varied": {0 if span == DAY else 200: since for span, since in output["varied"].items()}}


def _memories(pipeline: dict[str, Any], output: dict[str, Any]) -> dict[str, Any]:
    memories = {
        "OutputBroken": _output_ranges(output),
        "OutcomesUnmatched": {"usual": pipeline["usual_unmatched"], "last_day": pipeline["unmatched_judged"]},
        "RejectsRising": {
            "blocks": pipeline["blocks"],
            "usual": pipeline["usual_rejects"],
            "reason": pipeline["last_reject"],
        },
    }
    for name, (time, text) in pipeline["notices"].items():
        memories[name] = {"text": text, "dated": time}
    return memories
