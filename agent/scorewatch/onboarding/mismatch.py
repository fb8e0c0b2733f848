"""Why no outcome finds its prediction, from a look at the ids and times of both."""

import re
from statistics import median

from scorewatch.config.monitor import MonitorConfig
from scorewatch.config.stream import STREAMS, StreamName
from scorewatch.events import values as raw
from scorewatch.events.decoder import Decoder
from scorewatch.events.ids import respelled
from scorewatch.formatting import percent
from scorewatch.onboarding.sample import chunks
from scorewatch.runtime.sources import Sources
from scorewatch.time import NEVER, duration_text, duration_words

_IDS = 50_000
_FEW_LATE = 0.05
ALIKE = "ids look alike"


def why_nothing_joins(config: MonitorConfig, sources: Sources | None = None) -> str:
    served, reported = (_times_by_id(config, stream, sources) for stream in STREAMS)
    shared = served.keys() & reported.keys()
    gaps = _gaps(served, reported)
    if gaps and config.horizon and median(gaps) > config.horizon:
        apart = f"outcomes are about {duration_words(median(gaps))} from their predictions"
        return f"the ids match, but {apart}, and `horizon` is {duration_text(config.horizon)}."
    if shared or not served or not reported:
        return "the predictions that they belong to were rejected, or the outcomes withdrawn."
    for difference, plain in ("case", str.casefold), ("leading zeros", lambda key: key.lstrip("0")):
        twins = {plain(key): key for key in served}
        if twin := next((key for key in reported if plain(key) in twins), None):
            found = f"`{twin:.80}` in the outcomes, and `{twins[plain(twin)]:.80}` in the predictions"
            return f"ids differ in {difference}: {found}."
    here, there = (next(iter(ids))[:80] for ids in (reported, served))
    if _shape(here) == _shape(there):
        return f"{ALIKE} (`{here}` and `{there}`), so the streams may cover other periods or use other ids."
    found = f"ids look like `{here}` in the outcomes and `{there}` in the predictions"
    return f"{found}. Map `id` under `fields` so that they agree."


def beyond_horizon(config: MonitorConfig, sources: Sources) -> str | None:
    """Says so if many outcomes have their prediction, but come too long after it."""
    if config.horizon is None:
        return None
    gaps = sorted(_gaps(*(_times_by_id(config, stream, sources) for stream in STREAMS)))
    late = sum(gap > config.horizon for gap in gaps)
    if late <= _FEW_LATE * len(gaps):
        return None
    found = f"{percent(late / len(gaps))} of outcomes come after the `horizon` of {duration_text(config.horizon)}"
    return f"{found}, and would not count. Raise it: 99% come within {duration_words(gaps[len(gaps) * 99 // 100])}."


def _gaps(served: dict[str, int], reported: dict[str, int]) -> list[int]:
    times = ((reported[key], served[key]) for key in served.keys() & reported.keys())
    return [abs(known - made) for known, made in times if NEVER not in (known, made)]


def _times_by_id(config: MonitorConfig, stream: StreamName, sources: Sources | None) -> dict[str, int]:
    source = config.sources(stream)[0]
    decoder = Decoder(config, stream, source, [], sources.registry if sources else None)
    times: dict[str, int] = {}
    for chunk in chunks(sources, source, decoder.mapping.uses):
        values = decoder.mapping.fields(chunk).values
        pairs = zip(
            respelled(raw.identifiers(values["id"])).to_pylist(), decoder.times(values["ts"]).tolist(), strict=True
        )
        times |= {key: at for key, at in pairs if key}
        if len(times) > _IDS:
            break
    return times


def _shape(text: str) -> str:
    return "uuid" if re.fullmatch(r"[0-9a-f-]{36}", text) else re.sub(r"\d+", "9", re.sub(r"\b0+(?=\d)", "_", text))
