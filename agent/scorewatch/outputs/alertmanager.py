"""Delivers alerts to every Alertmanager, each from a thread of its own, so that none can hold up anything else."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import quote

import httpx

from scorewatch.alerts.incident import Incident
from scorewatch.alerts.registry import DEFAULT_RULES
from scorewatch.config.root import Config
from scorewatch.snapshot import Snapshot
from scorewatch.sources.http import client
from scorewatch.time import MINUTE, instant_text, wall_clock

log = logging.getLogger("scorewatch")
_RESEND_SECONDS = 60.0
_RETRY_SECONDS = 3.0
_LOOK_SECONDS = 0.5
_LEASE = 4 * MINUTE
_REPEAT_RESOLVED_FOR = 15 * MINUTE


def alert_labels(monitor: str, incident: Incident) -> dict[str, str]:
    """The alert's identity. Nothing here changes while it fires, but for the severity of one that starts to page."""
    scope = incident.paged_as
    own = {"version": scope.version, "segment": scope.segment, "segment_value": scope.value, "onset": incident.onset}
    labels = {"alertname": incident.name, "monitor": monitor, "severity": incident.delivered_severity}
    return incident.labels | labels | {name: value for name, value in own.items() if value}


def _alerts(snapshots: list[Snapshot], page_url: str, now: int) -> list[dict[str, Any]]:
    """`endsAt` is left out while an alert fires, so that the list changes only when there is news."""
    alerts: dict[frozenset[tuple[str, str]], dict[str, Any]] = {}
    for snapshot in snapshots:
        link = f"{page_url}/monitors/{quote(snapshot.name)}"
        for incident in sorted(snapshot.incidents, key=lambda incident: incident.ended is None):
            if incident.announced is None or now - (incident.withdrawn or now) > _REPEAT_RESOLVED_FOR:
                continue
            labels = alert_labels(snapshot.name, incident)
            runbook = incident.runbook or (
                f"{page_url}/runbook#{incident.name.lower()}" if incident.name in DEFAULT_RULES else ""
            )
            annotations = {
                "summary": f"{snapshot.name}: {incident.summary}",
                "description": " ".join([*incident.details, link]),
            }
            annotations |= {
                name: text for name, text in (("runbook_url", runbook), ("metric", incident.metric)) if text
            }
            alert = {
                "labels": labels,
                "annotations": annotations,
                "generatorURL": link,
                "startsAt": instant_text(incident.announced),
            }
            alerts[frozenset(labels.items())] = alert | (
                {"endsAt": instant_text(incident.withdrawn)} if incident.withdrawn else {}
            )
    return list(alerts.values())


class Notifier:
    """Sends what the snapshots hold, and keeps each Alertmanager's trouble for the pages and gauges."""

    def __init__(self, config: Config, snapshots: Callable[[], list[Snapshot]]) -> None:
        self._snapshots = snapshots
        self._page_url = config.page_url
        self._clients = {endpoint.url: client(endpoint) for endpoint in config.alertmanagers}
        self._stopped = threading.Event()
        self.failures = dict.fromkeys(self._clients, 0)
        self.trouble: dict[str, str | None] = dict.fromkeys(self._clients)

    @contextmanager
    def running(self) -> Iterator[None]:
        for url in self._clients:
            threading.Thread(target=self._deliver, args=(url,), name="alertmanager", daemon=True).start()
        try:
            yield
        finally:
            self._stopped.set()

    def _deliver(self, url: str) -> None:
        sent: object = None
        resend_at = 0.0
        while not self._stopped.wait(_LOOK_SECONDS):
            try:
                now = wall_clock()
                alerts = _alerts(self._snapshots(), self._page_url, now)
                news = [(alert["labels"], alert.get("endsAt")) for alert in alerts]
                if alerts and (time.monotonic() >= resend_at or (news != sent and not self.trouble[url])):
                    retry = self._post(url, [{"endsAt": instant_text(now + _LEASE)} | alert for alert in alerts])
                    sent = news
                    resend_at = time.monotonic() + (_RETRY_SECONDS if retry else _RESEND_SECONDS)
            except Exception as error:  # whatever it is, this thread must outlive it, and it must show
                self._report(url, f"was not sent its alerts (an internal {type(error).__name__})", exc_info=True)
                resend_at = 0.0
                self._stopped.wait(_RETRY_SECONDS)

    def _post(self, url: str, alerts: list[dict[str, Any]]) -> bool:
        """Says whether to try again soon."""
        try:
            response = self._clients[url].post("/api/v2/alerts", json=alerts)
            trouble = None if response.is_success else f"answers {response.status_code}: {response.text[:200].strip()}"
            retry = response.is_server_error
        except httpx.HTTPError as error:
            trouble = f"cannot be reached ({error})"
            retry = True
        self._report(url, trouble)
        return retry

    def _report(self, url: str, trouble: str | None, exc_info: bool = False) -> None:
        if trouble != self.trouble[url]:
            level = logging.ERROR if trouble else logging.INFO
            log.log(level, "Alertmanager at %s %s.", url, trouble or "takes alerts again", exc_info=exc_info)
        self.failures[url] += bool(trouble)
        self.trouble[url] = trouble
