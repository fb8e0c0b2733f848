"""What one life of the agent holds of a monitor, on topics in memory and with time as an argument."""

from contextlib import closing

from scorewatch.config.loading import parse
from scorewatch.outputs.summary import summary
from scorewatch.runtime.loop import StoredLoop
from scorewatch.state.local import LocalBackend
from scorewatch.state.reader import StoredMonitor
from scorewatch.time import DAY, parse_instant
from tests.simulation.partitions import Topic, TopicSource

START = parse_instant("2024-03-04")
NOW = START + 500 * DAY


def topic_config(folder, **settings):
    for stream in ("predictions", "outcomes"):
        settings[stream] = {"topic": stream} | settings.get(stream, {})
    monitor = {"task": "binary", "horizon": "2d"} | settings
    document = {"kafka": {"bootstrap_servers": "127.0.0.1:9092"}, "monitors": {"model": monitor}}  # never connected to
    return parse(document, folder).monitors["model"]


def new_topics(predictions=1, outcomes=1):
    return {"predictions": Topic(predictions), "outcomes": Topic(outcomes)}


def send(topics, deliveries):
    for delivery in deliveries:
        topics[delivery.stream].append([delivery.record], delivery.partition)


class Process:
    """The product's own loop and store. Leaving it saves nothing, as a crash does not."""

    def __init__(self, folder, config, topics, rng=None):
        def open_source(stream, source, cursors, start):
            return TopicSource(topics[stream], cursors, rng)

        self.folder = folder
        self.loop = StoredLoop("model", config, LocalBackend(folder, writable=True), open_source, NOW)
        self.monitor, self.feed, self.checkpoint = self.loop.monitor, self.loop.feed, self.loop.store.checkpoint

    def step(self, now=NOW):
        return self.loop.step(now)

    @property
    def drained(self):
        return self.loop.drained

    def drain(self, now=NOW):
        while self.step(now) or not self.drained:
            pass
        return self

    def save(self):
        self.loop.save(NOW)
        return self

    def summary(self):
        """As of the last checkpoint."""
        with closing(LocalBackend(self.folder, writable=False)) as backend:
            stored = StoredMonitor("model", self.monitor.config, {0: backend})
            return summary(stored.engine, stored.state, totals=stored.totals())

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.loop.close()
