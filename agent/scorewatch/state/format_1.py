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
    engine["fresh_from"] = {("model", scope): time for (_, scope), time in engine["fresh_from"].items()}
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


def _memories(pipeline: dict[str, Any], output: dict[str, Any]) -> dict[str, Any]:
    memories = {
        "OutputBroken": output,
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
