import signal

from tests.driving import Agent
from tests.faults.live import RULE, Topics, saved
from tests.servers import wait_until


def test_a_pair_pages_once_through_an_alertmanager_outage_and_a_restart(kafka, alertmanager, webhook, tmp_path):
    topics = Topics(kafka, (3, 2))
    # Days of predictions may be read before their outcomes, which leaves no event time for a timer to run out in.
    config = topics.config(alerts=[RULE | {"keep_firing_for": 0}], lateness="9d") | {
        "alertmanagers": [alertmanager.url]
    }
    topics.send(0, 300, error=9)
    alertmanager.stop()
    with Agent(tmp_path / "a", config) as first, Agent(tmp_path / "b", config) as second:
        documents = [saved(agent, joined=300) for agent in (first, second)]
        assert documents[0]["events"] == documents[1]["events"]
        assert documents[0]["results"] == documents[1]["results"]
        for agent in first, second:
            wait_until(lambda: "cannot be reached" in agent.log)  # noqa: B023
        alertmanager.start()
        for agent in first, second:
            wait_until(lambda: "takes alerts again" in agent.log)  # noqa: B023
        wait_until(webhook.alerts)

        second.stop(signal.SIGKILL)
        for _ in range(2):  # the second time it finds its own post, and so has no partner to wait for
            first.stop(signal.SIGKILL)
            (before,) = alertmanager.alerts()
            first.start()
            wait_until(lambda: alertmanager.alerts()[0]["updatedAt"] != before["updatedAt"], what="a renewed lease")  # noqa: B023
        assert [(alert["name"], alert["ended"]) for alert in first.summary()["alerts"]] == [("MaeHigh", None)]

        topics.send(300, 700)
        saved(first, joined=700)
        wait_until(lambda: "MaeHigh ended" in first.log, 60, "the agent to end the alert")
        wait_until(lambda: webhook.alerts("resolved"), 60, "Alertmanager to notify")
    notified = [(alert["labels"]["alertname"], alert["status"]) for alert in webhook.alerts()]
    assert notified == [("MaeHigh", "firing"), ("MaeHigh", "resolved")]
