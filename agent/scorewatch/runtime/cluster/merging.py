"""The state of a whole monitor, from those of its shards."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain

from scorewatch.alerts.pipeline import PipelineState
from scorewatch.monitor import MAX_REJECTS_KEPT, MonitorState
from scorewatch.windows.history import History
from scorewatch.windows.names import Entry, Names
from scorewatch.windows.rhythm import Rhythm

_OF_OUTCOMES = ("outcomes", "corrections", "dropped")


def merge_into(whole: MonitorState, history: History, shards: Sequence[MonitorState]) -> None:
    """Everything but the clocks. Unless they are co-partitioned, shards all read the same outcomes."""
    shared = not history.config.co_partitioned
    _merge_counts(whole, shards, shared)
    _merge_pipeline(whole.watcher.pipeline, [shard.watcher.pipeline for shard in shards])
    state = history.state
    states = [shard.history for shard in shards]
    state.first = min(each.first for each in states)
    state.newest = max(each.newest for each in states)
    state.clicks = any(each.clicks for each in states)
    state.versions = _names(each.versions for each in states)
    state.segments = {
        name: _names(each.segments[name] for each in states if name in each.segments) for name in state.segments
    }
    for index, steps in enumerate(state.steps):
        steps.floors = {
            step: max(each.steps[index].floors.get(step, low) for each in states) for step, low in steps.floors.items()
        }
    for period in {period for each in states for period in each.incomplete}:
        history.mark_incomplete(*period)


def _merge_counts(whole: MonitorState, shards: Sequence[MonitorState], shared: bool) -> None:
    def total(counts: Iterable[int], of_outcomes: bool) -> int:
        return max(counts) if of_outcomes and shared else sum(counts)

    def unmatched(tallies: list[tuple[int, int]]) -> tuple[int, int]:
        """An outcome is matched in one shard at most."""
        heard = total((count for count, _ in tallies), True)
        return heard, max(heard - sum(count - waiting for count, waiting in tallies), 0)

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


def _merge_pipeline(whole: PipelineState, shards: Sequence[PipelineState]) -> None:
    for stream, own in whole.rhythms.items():
        rhythms = [shard.rhythms[stream] for shard in shards]
        # A stream pauses no longer than the busiest of its partitions does.
        days = {day for rhythm in rhythms for day in rhythm.pauses}
        whole.rhythms[stream] = Rhythm(
            min(rhythm.first for rhythm in rhythms),
            max(rhythm.last for rhythm in rhythms),
            min(rhythm.watched_from for rhythm in (own, *rhythms)),
            max(rhythm.arrived for rhythm in rhythms),
            {day: min(rhythm.pauses[day] for rhythm in rhythms if day in rhythm.pauses) for day in days},
        )
        if counted := [shard for shard in shards if stream in shard.blocks]:
            worst = max(counted, key=lambda shard: sum(bad for _, bad in shard.blocks[stream]))
            whole.blocks[stream] = worst.blocks[stream]
            whole.last_reject[stream] = worst.last_reject[stream]
            whole.usual_rejects[stream] = worst.usual_rejects.get(stream, (0, 0))
    whole.notices = dict(sorted(notice for shard in shards for notice in shard.notices.items()))


def _names(parts: Iterable[Names]) -> Names:
    """Codes mean nothing outside their shard."""
    merged = Names()
    for name, entry in chain.from_iterable(part.entries.items() for part in parts):
        known = merged.entries.get(name, Entry(0))
        merged.entries[name] = Entry(
            0, min(known.first, entry.first), max(known.last, entry.last), known.rows + entry.rows
        )
    return merged
