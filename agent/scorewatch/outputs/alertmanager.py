"""Delivers alerts to every Alertmanager, each from a thread of its own, so that none can hold up anything else."""

import hashlib
import logging
import math
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import quote

import httpx

from scorewatch.alerts.incident import Incident
from scorewatch.config.root import Config
from scorewatch.errors import UserError
from scorewatch.snapshot import Snapshot
from scorewatch.sources.http import client
from scorewatch.sources.tls import described
from scorewatch.time import MINUTE, instant_text, wall_clock

log = logging.getLogger("scorewatch")
RESEND_SECONDS = 15.0
# A dead agent's alerts end with their lease, as if resolved. Prometheus must have paged for the agent by then.
LEASE = 10 * MINUTE
_RETRY_SECONDS = 3.0
_LOOK_SECONDS = 0.5
_RENEWAL_OVERDUE = 1.5  # times the interval: another agent that has not renewed an alert for so long has ended it
_RESOLVE_WITHIN = 15 * MINUTE
_TRY_LATER = (408, 429)

Alert = dict[str, Any]
Identity = frozenset[tuple[str, str]]


def alert_labels(monitor: str, incident: Incident) -> dict[str, str]:
    """The alert's identity. Nothing here changes while it fires, but for the severity of one that starts to page."""
    scope = incident.paged_as
    own = {"version": scope.version, "segment": scope.segment, "segment_value": scope.value, "onset": incident.onset}
    own["feature"] = incident.feature
    labels = {"alertname": incident.name, "monitor": monitor, "severity": incident.delivered_severity}
    return incident.labels | labels | {name: value for name, value in own.items() if value}


def _identity(alert: Alert) -> Identity:
    return frozenset(alert["labels"].items())


def _sender(config: Config) -> str:
    """Tells the agents of a pair apart, and outlasts a restart. Those of a cluster speak with one voice."""
    place = config.cluster.group if config.cluster else f"{socket.gethostname()} {config.state_dir}"
    return hashlib.sha256(place.encode()).hexdigest()[:8]


def _alerts(snapshots: list[Snapshot], page_url: str, sender: str, now: int) -> list[Alert]:
    """`endsAt` is left out while an alert fires, so that the list changes only when there is news."""
    alerts: dict[Identity, Alert] = {}
    for snapshot in snapshots:
        link = f"{page_url}/monitors/{quote(snapshot.name)}"
        for incident in sorted(snapshot.incidents, key=lambda incident: incident.ended is None):
            if incident.announced is None or now - (incident.withdrawn or now) > _RESOLVE_WITHIN:
                continue
            labels = alert_labels(snapshot.name, incident)
            runbook = incident.runbook or f"{page_url}/runbook?monitor={quote(snapshot.name)}#{incident.name.lower()}"
            annotations = {
                "summary": f"{snapshot.name}: {incident.summary}",
                "description": " ".join([*incident.explanation, link]),
                "sender": sender,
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
            alerts[_identity(alert)] = alert | (
                {"endsAt": instant_text(incident.withdrawn)} if incident.withdrawn else {}
            )
    return list(alerts.values())


class _Resolves:
    """Which resolves one Alertmanager is still owed.

    The latest post of an alert wins there, so a resolve from one agent of a pair would end the other's alert. Each
    is therefore sent only once, and only when no other agent is renewing that alert.
    """

    def __init__(self, sender: str) -> None:
        self._sender = sender
        self._delivered: set[tuple[Identity, str]] = set()
        self._renewals: dict[Identity, tuple[str, float]] = {}  # another agent's last post, and when it was first seen

    def owed(self, alerts: list[Alert]) -> list[Alert]:
        """The firing alerts, and the resolves that have not been delivered."""
        self._delivered &= {(_identity(alert), alert.get("endsAt")) for alert in alerts}
        own = set(map(_identity, alerts))
        self._renewals = {identity: renewal for identity, renewal in self._renewals.items() if identity in own}
        return [alert for alert in alerts if (_identity(alert), alert.get("endsAt")) not in self._delivered]

    def observe(self, active: list[Alert]) -> None:
        """Call with what the Alertmanager holds, before each post."""
        for alert in active:
            posted, _ = self._renewals.get(_identity(alert), ("", 0.0))
            if alert["annotations"].get("sender", self._sender) != self._sender and alert["updatedAt"] != posted:
                self._renewals[_identity(alert)] = alert["updatedAt"], time.monotonic()

    def must_wait(self, alert: Alert) -> bool:
        _, seen = self._renewals.get(_identity(alert), ("", -math.inf))
        return "endsAt" in alert and time.monotonic() - seen < _RENEWAL_OVERDUE * RESEND_SECONDS

    def delivered(self, alerts: list[Alert]) -> None:
        self._delivered |= {(_identity(alert), alert["endsAt"]) for alert in alerts if "endsAt" in alert}


class Notifier:
    """Sends what the snapshots hold, and keeps each Alertmanager's trouble for the pages and gauges."""

    def __init__(self, config: Config, snapshots: Callable[[], list[Snapshot]]) -> None:
        self._snapshots = snapshots
        self._page_url = config.page_url
        self._sender = _sender(config)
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
        resolves = _Resolves(self._sender)
        handled: set[tuple[Identity, str | None]] = set()
        resend_at = 0.0
        while not self._stopped.wait(_LOOK_SECONDS):
            try:
                alerts = resolves.owed(_alerts(self._snapshots(), self._page_url, self._sender, wall_clock()))
                current = {(_identity(alert), alert.get("endsAt")) for alert in alerts}
                news = not current <= handled and not self.trouble[url]
                if alerts and (news or time.monotonic() >= resend_at):
                    again_soon = self._send(url, alerts, resolves)
                    handled = current
                    resend_at = time.monotonic() + (_RETRY_SECONDS if again_soon else RESEND_SECONDS)
            except Exception as error:  # whatever it is, this thread must outlive it, and it must show
                self._report(url, f"was not sent its alerts (an internal {type(error).__name__})", exc_info=True)
                resend_at = 0.0
                self._stopped.wait(_RETRY_SECONDS)

    def _send(self, url: str, alerts: list[Alert], resolves: _Resolves) -> bool:
        """Says whether to come back soon."""
        with suppress(httpx.HTTPError, UserError, ValueError, KeyError, TypeError):  # a gateway may take only posts
            active = self._clients[url].get("/api/v2/alerts", params={"filter": 'monitor=~".+"'})
            resolves.observe(active.raise_for_status().json())
        due = [alert for alert in alerts if not resolves.must_wait(alert)]
        if not due:
            return True
        lease = {"endsAt": instant_text(wall_clock() + LEASE)}
        try:
            response = self._clients[url].post("/api/v2/alerts", json=[lease | alert for alert in due])
        except (httpx.HTTPError, UserError) as error:
            self._report(url, f"cannot be reached ({described(error)})")
            return True
        if not response.is_success:
            self._report(url, f"answers {response.status_code}: {response.text[:200].strip()}")
            return response.is_server_error or response.status_code in _TRY_LATER
        self._report(url, None)
        resolves.delivered(due)
        return len(due) < len(alerts)

    def _report(self, url: str, trouble: str | None, exc_info: bool = False) -> None:
        if trouble != self.trouble[url]:
            level = logging.ERROR if trouble else logging.INFO
            log.log(level, "Alertmanager at %s %s.", url, trouble or "takes alerts again", exc_info=exc_info)
        self.failures[url] += bool(trouble)
        self.trouble[url] = trouble
