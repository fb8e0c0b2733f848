"""Produces the demo's events to a real broker: its history first, and then live."""

import logging
import time
from collections.abc import Collection, Mapping
from contextlib import closing, suppress

from kafka import KafkaAdminClient, KafkaProducer, errors

from scorewatch.config.monitor import MonitorConfig
from scorewatch.config.services import KafkaConfig
from scorewatch.config.stream import STREAMS
from scorewatch.demo.simulation import Simulation, first_day
from scorewatch.errors import UserError
from scorewatch.sources.kafka.connection import explain_error, settings
from scorewatch.time import DAY, wall_clock

log = logging.getLogger("scorewatch")
_PARTITIONS = 3


def produce(config: KafkaConfig, monitors: Mapping[str, MonitorConfig], scale: float, live: bool) -> None:
    now = wall_clock()
    simulations = {name: Simulation(name, now, scale) for name in monitors}
    topics = {
        stream: {name: str(each.sources(stream)[0].topic) for name, each in monitors.items()} for stream in STREAMS
    }

    def send(producer: KafkaProducer, start: int, end: int) -> None:
        failures: list[Exception] = []
        for stream in STREAMS:
            for name, topic in topics[stream].items():
                for value in simulations[name].between(stream, start, end).values:
                    key = value.split(b'"', 4)[3]  # the id, which comes first
                    producer.send(topic, value, key).add_errback(failures.append)
            producer.flush()  # or an agent that keeps up would see a day's outcomes without their predictions
        if failures:
            raise failures[0]

    try:
        _create(config, [topic for stream in STREAMS for topic in topics[stream].values()])
        with closing(KafkaProducer(**settings(config), linger_ms=50, batch_size=1 << 18, compression_type="lz4")) as to:
            for day in range(first_day(now), now, DAY):
                send(to, day, min(day + DAY, now))
            log.info("The history is in %s.%s", config.bootstrap_servers[0], " Going on live." if live else "")
            while live:
                time.sleep(1)
                before = now
                now = max(now, wall_clock())
                send(to, before, now)
    except errors.KafkaError as error:
        raise UserError(explain_error(config, error)) from None


def _create(config: KafkaConfig, topics: Collection[str]) -> None:
    with closing(KafkaAdminClient(**settings(config))) as admin:
        for topic in topics:
            with suppress(errors.TopicAlreadyExistsError):
                admin.create_topics({topic: {"num_partitions": _PARTITIONS}}, wait_for_metadata=True)
