"""A small regression model for a running agent to watch, with one rule that a test can trip."""

import uuid

from scorewatch.time import HOUR, instant_text
from tests.servers import wait_until
from tests.simulation.process import START

RULE = {"name": "MaeHigh", "metric": "mae", "window": "1d", "above": 5}


def monitor(predictions, outcomes, **settings):
    usual = {"task": "regression", "horizon": "2h", "windows": ["1d"], "default_rules": False}
    return usual | {"predictions": predictions, "outcomes": outcomes} | settings


def events(first, last, error=1):
    """Predictions and their outcomes, 100 to a day."""
    times = {number: instant_text(START + number * 24 * HOUR // 100) for number in range(first, last)}
    return (
        [{"id": n, "ts": ts, "prediction": n + error, "region": "ns"[n % 2]} for n, ts in times.items()],
        [{"id": n, "ts": ts, "actual": n} for n, ts in times.items()],
    )


class Topics:
    def __init__(self, kafka, partitions=(1, 1)):
        self._kafka, name = kafka, uuid.uuid4().hex
        self.predictions, self.outcomes = map(kafka.create_topic, (f"{name}.p", f"{name}.o"), partitions)

    def config(self, **settings):
        watched = monitor({"topic": self.predictions}, {"topic": self.outcomes}, **settings)
        return {"kafka": {"bootstrap_servers": [self._kafka.address]}, "monitors": {"model": watched}}

    def send(self, first, last, error=1, **options):
        for topic, values in zip((self.predictions, self.outcomes), events(first, last, error), strict=True):
            self._kafka.produce(topic, values, **options)


def saved(agent, name="model", **counts):
    """The summary, once a checkpoint has at least these counts."""

    def reached():
        found = agent.get("/api/v1/summary").json()["monitors"].get(name)
        return found and all(found["events"][key] >= count for key, count in counts.items()) and found

    try:
        return wait_until(reached, 120, f"counts of {counts}")
    except TimeoutError as error:
        error.add_note(f"{agent.status(name)}\n{agent.log}")
        raise
