"""Spaces out a recurring job, so that it takes at most a share of the time however much it costs."""

import time
from collections.abc import Iterator
from contextlib import contextmanager


class Pace:
    """When a job last ended and when it is next due, on the monotonic clock."""

    def __init__(self, least_seconds: float, most_seconds: float, share: float) -> None:
        self._least = least_seconds
        self._most = max(most_seconds, least_seconds)
        self._share = share
        self.last = self.next = 0.0

    @property
    def due(self) -> bool:
        return time.monotonic() >= self.next

    @property
    def seconds_left(self) -> float:
        return max(self.next - time.monotonic(), 0.0)

    @contextmanager
    def timed(self) -> Iterator[None]:
        started = time.thread_time()
        yield
        self.last = time.monotonic()
        self.next = self.last + min(max((time.thread_time() - started) / self._share, self._least), self._most)
