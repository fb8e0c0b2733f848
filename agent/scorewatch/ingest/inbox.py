"""One stream's way in: it stores a request's records, and says which of them the monitor will reject."""

import threading
from typing import Any

import msgspec

from scorewatch.config.monitor import MonitorConfig
from scorewatch.config.stream import StreamConfig, StreamName
from scorewatch.events.decoder import Decoder
from scorewatch.events.faults import BLANK, IGNORED
from scorewatch.sources.spool import Headers, Request, SpoolFile, chunk_of

_REJECTS_NAMED = 20


class Inbox:
    """Holds a decoder of its own, which one request at a time may use, for one version of a monitor's config."""

    def __init__(self, monitor: MonitorConfig, stream: StreamName, source: StreamConfig, spool: SpoolFile) -> None:
        self.monitor = monitor
        self.spool = spool
        self._lock = threading.Lock()
        self._classes: list[str] = []
        without_features = monitor.model_copy(update={"features": []})  # they reject nothing, and take long
        self._decoder = Decoder(without_features, stream, source, self._classes, None)

    def take(self, lines: bytes, headers: Headers, now: int) -> dict[str, Any]:
        """Rejects are stored too, so that the monitor counts them and its alerts see them."""
        if not lines:
            return {"accepted": 0, "ignored": 0, "rejected": 0, "rejects": []}
        request = Request(0, lines.count(b"\n"), now // 1000, msgspec.json.encode(headers), lines)
        with self._lock:
            self._classes[:] = self.monitor.task.named_classes()
            decoded = self._decoder.decode(chunk_of([request], 0, ""), now)
        self.spool.append(lines, headers, request.received_ms)
        rejects = [fault for fault in decoded.faults if fault.reason not in (BLANK, IGNORED)]
        return {
            "accepted": decoded.events.size,
            "ignored": sum(fault.reason == IGNORED for fault in decoded.faults),
            "rejected": len(rejects),
            "rejects": [
                {"line": fault.record + 1, "reason": fault.reason, "detail": fault.detail}
                for fault in rejects[:_REJECTS_NAMED]
            ],
        }
