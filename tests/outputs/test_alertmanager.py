"""Delivery, from snapshots that the tests change by hand."""

import time
from types import SimpleNamespace

import pytest

from scorewatch.alerts.incident import Incident
from scorewatch.config.loading import parse
from scorewatch.outputs import alertmanager as delivery
from scorewatch.time import wall_clock
from scorewatch.windows.panes import WHOLE
from tests.servers import wait_until


@pytest.fixture(autouse=True)
def _quick(monkeypatch):
    monkeypatch.setattr(delivery, "_LOOK_SECONDS", 0.02)
    monkeypatch.setattr(delivery, "_RETRY_SECONDS", 0.1)


def firing(folder, url):
    """An agent's notifier, and the incident that it delivers."""
    files = {"files": "events.jsonl"}
    monitors = {"model": {"task": "binary", "predictions": files, "outcomes": files}}
    incident = Incident(1, "MaeHigh", "critical", WHOLE, None, 0, "High.", 0, WHOLE, announced=wall_clock())
    snapshot = SimpleNamespace(name="model", incidents=[incident])
    return delivery.Notifier(parse({"monitors": monitors, "alertmanagers": url}, folder), lambda: [snapshot]), incident


def end(incident):
    incident.ended = 1
    incident.withdrawn = wall_clock()


def test_one_agents_resolve_leaves_the_others_alert_firing(alertmanager, webhook, tmp_path, monkeypatch):
    monkeypatch.setattr(delivery, "RESEND_SECONDS", 0.4)
    monkeypatch.setattr(delivery, "_RENEWAL_OVERDUE", 4)  # room for a busy machine
    (first, early), (second, late) = (firing(tmp_path / name, alertmanager.url) for name in "ab")
    with first.running():
        wait_until(webhook.alerts)
        with second.running():
            time.sleep(1)
            end(early)
            for _ in range(40):
                assert alertmanager.alerts()
                time.sleep(0.05)
            end(late)
            wait_until(lambda: webhook.alerts("resolved"))
    assert [alert["status"] for alert in webhook.alerts()] == ["firing", "resolved"]


def test_too_many_requests_is_tried_again_soon_and_a_resolve_goes_once(webhook, tmp_path, monkeypatch):
    monkeypatch.setattr(delivery, "RESEND_SECONDS", 3600)
    notifier, incident = firing(tmp_path, webhook.url)
    end(incident)
    webhook.status = 429
    with notifier.running():
        wait_until(lambda: len(webhook.requests) >= 2)
        monkeypatch.setattr(delivery, "RESEND_SECONDS", 0.01)
        webhook.status = 200
        wait_until(lambda: webhook.notifications)
        time.sleep(0.3)
    assert len(webhook.notifications) == 1
