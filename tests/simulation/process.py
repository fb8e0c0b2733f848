"""What one life of the agent holds of a monitor, on topics in memory and with time as an argument."""

from scorewatch.config import parse
from scorewatch.feed.feed import Feed
from scorewatch.runtime.intake import has_news
from scorewatch.runtime.runner import stored_summary
from scorewatch.state.store import Store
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
    def __init__(self, folder, config, topics, rng=None):
        def open_source(stream, cursors, start):
            return TopicSource(topics[stream], cursors, rng)

        self.store = Store(folder, writable=True)
        try:
            self.checkpoint, self.monitor = self.store.restore(config)
        except BaseException:
            self.store.close()
            raise
        self.feed = Feed(config, self.checkpoint.feed, self.monitor.state.history.classes, open_source, NOW)

    def step(self, now=NOW):
        """Says whether the batch had any news."""
        self.feed.read(now)
        batch = self.feed.batch(now)
        if news := has_news(batch, self.monitor.state.history.clocks):
            self.monitor.take(batch)
        return news

    @property
    def drained(self):
        return len(self.feed.drained) == len(self.feed.streams)

    def drain(self, now=NOW):
        while self.step(now) or not self.drained:
            pass
        return self

    def save(self):
        self.store.save(self.checkpoint, self.monitor, NOW)
        return self

    def summary(self):
        """As of the last checkpoint."""
        return stored_summary(self.store.folder, self.monitor.config)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        """As a crash does, this saves nothing."""
        self.store.close()
