"""The state of a whole monitor, from those of its shards."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain

from scorewatch.alerts.engine import Engine
from scorewatch.features.known import merge_known
from scorewatch.monitor import MAX_REJECTS_KEPT, MonitorState
from scorewatch.time import NEVER
from scorewatch.windows.history import MAX_VERSIONS
from scorewatch.windows.names import OVERFLOW, merge_names
from scorewatch.windows.panes import PaneKey
from scorewatch.windows.rhythm import merge_rhythms

_OF_OUTCOMES = ("outcomes", "corrections", "dropped")


Pooled = set[tuple[str, str]]  # segment and value; versions have an empty segment


def merge_shards(whole: MonitorState, engine: Engine, shards: Sequence[MonitorState]) -> Pooled:
    """Everything but the clocks. Returns the values that the whole monitor pools though some shard keeps them apart."""
    history = engine.history
    _merge_counts(whole, shards, shared=not history.config.co_partitioned)
    engine.merge([shard.engine for shard in shards])
    state = history.state
    states = [shard.history for shard in shards]
    state.first = min(each.first for each in states)
    state.newest = max(each.newest for each in states)
    state.clicks = any(each.clicks for each in states)
    state.corrected = any(each.corrected for each in states)
    state.scored = any(each.scored for each in states)
    state.features = merge_known([state.features.without_values(), *(each.features for each in states)])
    state.stale = sorted({day for each in states for day in each.stale})
    state.revisions = dict(sum((Counter(each.revisions) for each in states), Counter()))
    state.shortened = max((each.shortened for each in states if each.shortened), key=lambda s: s.cutoff, default=None)
    whole.ledger.cutoff = max(shard.ledger.cutoff for shard in shards)
    whole.answers = _answers(shards)
    for each in states:
        state.recipes.update(each.recipes)
        state.loading |= {day: wall for day, wall in each.loading.items() if wall > state.loading.get(day, NEVER)}
    for stream, own in state.rhythms.items():
        state.rhythms[stream] = merge_rhythms(own, [each.rhythms[stream] for each in states])
    state.versions, versions = merge_names([each.versions for each in states], MAX_VERSIONS, history.active_from)
    pooled = {("", version) for version in versions}
    for segment in state.segments:
        parts = [each.segments[segment] for each in states if segment in each.segments]
        state.segments[segment], values = merge_names(parts, history.config.max_segment_values, history.active_from)
        pooled |= {(segment, value) for value in values}
    for index, steps in enumerate(state.steps):
        steps.floors = {
            step: max(each.steps[index].floors.get(step, low) for each in states) for step, low in steps.floors.items()
        }
    state.incomplete = []
    for period in {period for each in states for period in each.incomplete}:
        history.mark_incomplete(*period)
    return pooled


def _answers(shards: Sequence[MonitorState]) -> dict[str, str]:
    """To the requests that every shard has answered."""
    answered = set.intersection(*(set(shard.answers) for shard in shards))
    return {id: "\n".join(f"Shard {n}: {shard.answers[id]}" for n, shard in enumerate(shards)) for id in answered}


def whole_key(key: PaneKey, shard: int, pooled: Pooled) -> PaneKey:
    """Where a shard's pane goes among those of the whole monitor."""
    version = OVERFLOW if ("", key.version) in pooled else key.version
    value = OVERFLOW if key.segment and (key.segment, key.value) in pooled else key.value
    return key._replace(version=version, value=value, shard=shard)


def _merge_counts(whole: MonitorState, shards: Sequence[MonitorState], shared: bool) -> None:
    """With `shared`, all shards have read the same outcomes."""

    def total(counts: Iterable[int], of_outcomes: bool) -> int:
        return max(counts) if of_outcomes and shared else sum(counts)

    def unmatched(tallies: list[tuple[int, int]]) -> tuple[int, int]:
        """An outcome is matched in one shard at most."""
        outcomes = total((count for count, _ in tallies), True)
        return outcomes, max(outcomes - sum(count - waiting for count, waiting in tallies), 0)

    counts = [Counter(shard.counts) for shard in shards]
    whole.counts = {
        name: total((each[name] for each in counts), name.endswith(_OF_OUTCOMES)) for name in set(chain(*counts))
    }
    whole.counts["unmatched"] = unmatched([(each["distinct outcomes"], each["unmatched"]) for each in counts])[1]
    hours = [shard.ledger.hours for shard in shards]
    whole.ledger.hours = {hour: unmatched([each.get(hour, (0, 0)) for each in hours]) for hour in set(chain(*hours))}
    whole.rejected = {}
    for stream in sorted({stream for shard in shards for stream in shard.rejected}):
        reasons = [Counter(shard.rejected.get(stream, {})) for shard in shards]
        whole.rejected[stream] = {
            r: total((each[r] for each in reasons), stream == "outcomes") for r in sorted(set(chain(*reasons)))
        }
    whole.rejects = list({(r.place, r.reason): r for shard in shards for r in shard.rejects}.values())[
        -MAX_REJECTS_KEPT:
    ]
