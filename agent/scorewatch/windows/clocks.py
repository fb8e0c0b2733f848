"""The two clocks, and what follows from them: which panes are settled, and which events the ledger must keep."""

from scorewatch.time import DAY, HOUR, NEVER, floor
from scorewatch.windows.history import History
from scorewatch.windows.panes import WHOLE
from scorewatch.windows.settling import has_every_label, learn_settle

# A label feed may stop for this long before memory and the ledger stop holding everything ready for it.
OUTAGE_LIMIT = 14 * DAY
_LEAST_STEP_BACK = HOUR
_THIN = 0.3  # of the traffic in as long a time before


def move_clocks(history: History, clocks: dict[str, int]) -> None:
    """Forward only. Learns `settle` anew when that is due."""
    state = history.state
    config = history.config
    for stream, clock in clocks.items():
        state.clocks[stream] = max(state.clocks[stream], clock)
    both = min(state.clocks.values())
    if config.horizon is not None and state.clocks["predictions"] > NEVER:
        state.closed = max(both, state.clocks["predictions"] - OUTAGE_LIMIT) - config.horizon - config.lateness
    every = HOUR if state.learned_settle is None else DAY
    if config.settle is None and floor(both, every) > state.learned_at:
        state.learned_at = floor(both, every)
        state.learned_settle = learn_settle(history, both) or state.learned_settle


def ran_ahead(history: History, stream: str, bulk: int) -> bool:
    """Whether few events took a clock past where its stream now is. In a backfill, many did."""
    clock = history.state.clocks[stream]
    if bulk == NEVER or clock - bulk <= _LEAST_STEP_BACK:
        return False
    hours = history.state.rhythms[stream].hours
    split = bulk // HOUR
    span = clock // HOUR - split
    beyond = sum(count for hour, count in hours.items() if hour > split)
    before = sum(count for hour, count in hours.items() if split - span < hour <= split)
    busiest_day = 24 * max(hours.values(), default=0)
    return beyond < _THIN * min(before, busiest_day)


def step_back(history: History, stream: str, clock: int) -> None:
    """What was judged beyond this will be judged again."""
    state = history.state
    state.clocks[stream] = clock
    state.rhythms[stream].last = min(state.rhythms[stream].last, clock)
    state.settled = min(state.settled, max(clock - history.settle, NEVER))
    state.learned_at = min(state.learned_at, clock)


def settled_edge(history: History) -> int:
    """Where the settled view may end: by the clocks, or after the days that already have every label."""
    state = history.state
    config = history.config
    edge = max(state.settled, min(state.clocks.values()) - history.settle)
    labels_are_final = config.default_label is None and not state.clicks and not state.corrected
    if config.settle is None and state.learned_settle is not None and labels_are_final:
        for day in history.panes.days(max(edge, state.first), floor(min(state.clocks.values()), DAY)):
            if not has_every_label(history.day(WHOLE, day)):
                break
            edge = max(edge, day + DAY)
    return edge
