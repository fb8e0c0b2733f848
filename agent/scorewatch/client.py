"""Sends predictions and outcomes to an agent from serving code. It imports nothing heavy, and no other part of this."""

import atexit
import http.client
import logging
import os
import re
import ssl
import threading
import time
import weakref
from collections import deque
from collections.abc import Sequence
from typing import Any, Self
from urllib.parse import SplitResult, quote, urlsplit

import msgspec

log = logging.getLogger("scorewatch.client")
_MAX_EVENT_BYTES = 1 << 20  # the agent's limit
_BATCH_BYTES = 500_000  # well under the megabyte that proxies take by default
_BATCH_EVENTS = 10_000
_GATHER_SECONDS = 0.2
_FIRST_RETRY_SECONDS = 0.1
_LAST_RETRY_SECONDS = 5.0
_REQUEST_SECONDS = 30.0
_CLOSE_SECONDS = 5.0
_WARN_EVERY_SECONDS = 60.0
# The agent would never take these very bytes. Any other failure, a wrong token too, may be mended meanwhile.
_HOPELESS = (400, 413, 415)


def plain(value: Any) -> Any:
    """What JSON has no word for: the values of numpy, pandas and their like."""
    if type(value).__name__ in ("NAType", "NaTType"):  # pandas' missing values
        return None
    if str(getattr(value, "dtype", "")) == "float32" and value.ndim == 0:
        return float(str(value))  # by its shortest spelling, so that a score of 0.7 meets a threshold of 0.7
    if hasattr(value, "tolist"):
        return value.tolist()
    if hasattr(value, "isoformat"):
        return value.isoformat()
    raise TypeError(f"a {type(value).__name__} cannot be written as JSON")


_encode = msgspec.json.Encoder(enc_hook=plain).encode


class _Outbox:
    """The events that wait for one stream of one agent. A thread, started by the first, posts them in their order."""

    def __init__(self, url: SplitResult, token: str, max_queued: int, tls: ssl.SSLContext | None) -> None:
        self._url = url
        self._headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/x-ndjson"}
        self._max_queued = max_queued
        self._tls = tls
        self._closed = False
        self.reset()
        _outboxes.add(self)

    def reset(self) -> None:
        """Also for a forked child, which has no thread, and whose parent sends what was waiting."""
        self._queue: deque[bytes] = deque()
        self._batch: list[bytes] = []  # being posted
        self._lock = threading.RLock()  # never held over I/O
        self._wake = threading.Event()
        self._thread: threading.Thread | None = None
        self._warn_at = 0.0
        self.sent = 0
        self.rejected = 0
        self.dropped = 0

    @property
    def waiting(self) -> int:
        with self._lock:
            return len(self._queue) + len(self._batch)

    def put(self, line: bytes) -> None:
        if self._closed:
            self.drop(1, "the client is closed")
        elif len(self._queue) >= self._max_queued:
            self.drop(1, "the queue is full")
        else:
            self._queue.append(line)
            if self._thread is None:
                self._start()

    def drop(self, count: int, cause: str) -> None:
        with self._lock:
            self.dropped += count
        self._warn(f"Events for {self._url.geturl()} are being dropped: {cause}.")

    def _warn(self, text: str) -> None:
        if time.monotonic() >= self._warn_at:
            self._warn_at = time.monotonic() + _WARN_EVERY_SECONDS
            log.warning("%s", text)

    def _start(self) -> None:
        with self._lock:
            if self._thread is None:
                self._thread = threading.Thread(target=self._run, name="scorewatch-client", daemon=True)
                try:
                    self._thread.start()
                except RuntimeError:  # the system has no thread to give. The next event tries again
                    self._thread = None

    def _run(self) -> None:
        retry_seconds = _FIRST_RETRY_SECONDS
        while not self._closed or self.waiting:
            if not self._batch and len(self._queue) < _BATCH_EVENTS:
                self._pause(_GATHER_SECONDS)
            if not self.waiting:
                continue
            try:
                self._post_batch()
                retry_seconds = _FIRST_RETRY_SECONDS
            except Exception as error:  # whatever it is, this thread must outlive it
                self._warn(f"Cannot send to {self._url.geturl()} ({error}). Events wait, and are tried again.")
                time.sleep(retry_seconds)
                retry_seconds = min(2 * retry_seconds, _LAST_RETRY_SECONDS)

    def _pause(self, seconds: float) -> None:
        self._wake.wait(seconds)
        self._wake.clear()

    def _post_batch(self) -> None:
        with self._lock:
            size = sum(map(len, self._batch))
            while self._queue and size < _BATCH_BYTES and len(self._batch) < _BATCH_EVENTS:
                self._batch.append(self._queue.popleft())
                size += len(self._batch[-1])
            body = b"\n".join(self._batch)
        status, text = self._post(body)
        if status in _HOPELESS:
            self.drop(self._end_batch(), f"HTTP {status}")
            return
        if status not in (200, 422):
            raise OSError(f"HTTP {status}: {text[:200].decode(errors='replace').strip()}")
        answer = msgspec.json.decode(text)
        rejected = answer["rejected"]  # a proxy's page has none, and so acknowledges nothing
        with self._lock:
            self.sent += self._end_batch()
            self.rejected += rejected
        if rejected:
            first = answer["rejects"][0]
            self._warn(f"{self._url.geturl()} rejects events as {first['reason']}: {first['detail']}.")

    def _end_batch(self) -> int:
        with self._lock:
            count = len(self._batch)
            self._batch = []
        return count

    def _post(self, body: bytes) -> tuple[int, bytes]:
        connection: http.client.HTTPConnection
        if self._url.scheme == "https":
            connection = http.client.HTTPSConnection(self._url.netloc, timeout=_REQUEST_SECONDS, context=self._tls)
        else:
            connection = http.client.HTTPConnection(self._url.netloc, timeout=_REQUEST_SECONDS)
        try:
            connection.request("POST", self._url.path, body, self._headers)
            response = connection.getresponse()
            return response.status, response.read()
        finally:
            connection.close()

    def flush(self, deadline: float) -> bool:
        while self.waiting and time.monotonic() < deadline:
            self._wake.set()
            time.sleep(0.005)
        return not self.waiting

    def finish(self) -> None:
        """Take no more events. The thread ends once it has sent those that wait."""
        self._closed = True

    def close(self, deadline: float) -> None:
        self.finish()
        if not self.flush(deadline):
            with self._lock:
                left = len(self._queue) + self._end_batch()
                self._queue.clear()
            self._warn_at = 0.0
            self.drop(left, f"{left:,} were still waiting when the client closed")


_outboxes: "weakref.WeakSet[_Outbox]" = weakref.WeakSet()


def _reset_after_fork() -> None:
    for outbox in _outboxes:
        outbox.reset()


def _close_at_exit() -> None:
    deadline = time.monotonic() + _CLOSE_SECONDS
    for outbox in list(_outboxes):
        outbox.close(deadline)


atexit.register(_close_at_exit)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reset_after_fork)


def _address(url: str, monitor: str, stream: str) -> SplitResult:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.username:
        raise ValueError("Give the agent's URL without a password, such as http://localhost:10550.")
    return parts._replace(path=f"{parts.path.rstrip('/')}/api/v1/monitors/{quote(monitor, safe='')}/{stream}")


class Client:
    """Sends one monitor's events in the background. `prediction` and `outcome` never wait and never raise.

    `url` is the agent's, or a list with both agents of a pair. At most `max_queued` events wait for each stream of
    each agent, and further ones are dropped. `tls` is for a private authority or a client certificate.
    """

    def __init__(
        self,
        url: str | Sequence[str],
        monitor: str,
        token: str,
        *,
        max_queued: int = 100_000,
        tls: ssl.SSLContext | None = None,
    ) -> None:
        urls = [url] if isinstance(url, str) else list(url)
        if not urls:
            raise ValueError("Give the URL of at least one agent.")
        token = (token or "").strip()
        if not re.fullmatch(r"[!-~]+", token):
            raise ValueError("The token is empty, or is not one word of ASCII.")
        self._predictions = [_Outbox(_address(each, monitor, "predictions"), token, max_queued, tls) for each in urls]
        self._outcomes = [_Outbox(_address(each, monitor, "outcomes"), token, max_queued, tls) for each in urls]
        self._all = self._predictions + self._outcomes
        for outbox in self._all:  # a client that is let go without `close` leaves no thread behind
            weakref.finalize(self, outbox.finish)

    def prediction(self, /, **fields: Any) -> None:
        """Queue a prediction, such as `id=7, score=0.9, region="north"`. `ts` is now, unless it is given."""
        _put(fields, self._predictions)

    def outcome(self, /, **fields: Any) -> None:
        """Queue an outcome, such as `id=7, label=1`. `ts` is now, unless it is given."""
        _put(fields, self._outcomes)

    @property
    def sent(self) -> int:
        """Events that are on an agent's disk. This and the other counts add up the agents of a pair."""
        return sum(outbox.sent for outbox in self._all)

    @property
    def rejected(self) -> int:
        """Those of the sent events that do not fit the monitor."""
        return sum(outbox.rejected for outbox in self._all)

    @property
    def dropped(self) -> int:
        """Events that were given up: for a full queue, for not being JSON, or at `close`."""
        return sum(outbox.dropped for outbox in self._all)

    def flush(self, timeout: float = _CLOSE_SECONDS) -> bool:
        """Wait until no event is queued, and say whether that came about within so many seconds."""
        deadline = time.monotonic() + timeout
        return all(outbox.flush(deadline) for outbox in self._all)

    def close(self, timeout: float = _CLOSE_SECONDS) -> None:
        """Send what is queued, and drop what is left after so many seconds."""
        deadline = time.monotonic() + timeout
        for outbox in self._all:
            outbox.close(deadline)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _put(fields: dict[str, Any], outboxes: list[_Outbox]) -> None:
    """The event is written out at once, since its values may change. With its time in it, a retry is a plain repeat."""
    if fields.get("ts") is None:
        fields["ts"] = time.time_ns() // 1000
    try:
        line = _encode(fields)
        if len(line) >= _MAX_EVENT_BYTES:
            raise ValueError(f"an event is over {_MAX_EVENT_BYTES:,} bytes")
    except Exception as error:  # a value's own methods may raise anything
        for outbox in outboxes:
            outbox.drop(1, str(error))
        return
    for outbox in outboxes:
        outbox.put(line)
