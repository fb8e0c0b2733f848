"""What the features are usually like. It is learned from the first days, which need not wait for labels."""

import msgspec

from scorewatch.features.profile import Usual
from scorewatch.time import DAY, NEVER
from scorewatch.windows.feature_panes import profile_of, watched_features
from scorewatch.windows.history import History, Period, overlaps


class UsualFeatures(msgspec.Struct):
    """A feature that comes later is learned from its own first days."""

    features: dict[str, Usual] = {}
    frozen: set[str] = set()
    since: int = NEVER
    starts: dict[str, int] = {}  # the day on which each began to be learned

    def learn(self, history: History, clock: int, troubled: list[Period]) -> None:
        learning: dict[int, list[str]] = {}
        for name in watched_features(history):
            if name not in self.frozen:
                learning.setdefault(self.starts.setdefault(name, max(clock - DAY, self.since)), []).append(name)
        for start, names in learning.items():
            days = [day for day in history.panes.days(start, clock) if not overlaps(day, troubled)]
            done = len(days) >= history.config.reference_days
            if overlaps(clock - DAY, troubled) or not (done or len(days) in (1, 3, 7, 14)):
                continue
            profile = profile_of(history, days)
            for name in names:
                if usual := profile.usual(name, clock):
                    self.features[name] = usual
                    self.frozen |= {name} if done else set()
                else:
                    del self.starts[name]
