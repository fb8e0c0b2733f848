"""Produces the demo's events to a real broker: its history first, and then live."""

import logging
import time
from collections.abc import Collection
from contextlib import closing, suppress

from kafka import KafkaAdminClient, KafkaProducer, errors

from agent.config.root import KafkaConfig
from agent.demo.simulation import Simulation, monitors
from agent.errors import UserError
from agent.events.decoder import STREAMS
from agent.sources.kafka.connection import explain, settings
from agent.time import DAY, wall_clock

log = logging.getLogger("scorewatch")
_PARTITIONS = 3


def produce(config: KafkaConfig, names: Collection[str], scale: float, live: bool) -> None:
    chosen, now = monitors(names), wall_clock()
    simulations = {name: Simulation(name, now, scale) for name in chosen}
    try:
        with closing(KafkaAdminClient(**settings(config))) as admin:
            for topic in (monitor[stream]["topic"] for monitor in chosen.values() for stream in STREAMS):
                with suppress(errors.TopicAlreadyExistsError):
                    admin.create_topics({topic: {"num_partitions": _PARTITIONS}}, wait_for_metadata=True)
        with closing(
            KafkaProducer(**settings(config), linger_ms=50, batch_size=1 << 18, compression_type="lz4")
        ) as producer:
            sent, announced = min(simulation.start for simulation in simulations.values()), False
            while live or not announced:
                start, sent = sent, min(sent + DAY, now := wall_clock())
                for name, simulation in simulations.items():
                    for stream in STREAMS:
                        for value in simulation.between(stream, start, sent).values:
                            producer.send(chosen[name][stream]["topic"], value, key=value.split(b'"', 4)[3])
                producer.flush()
                if sent == now:
                    if not announced:
                        log.info("The history is in %s.%s", config.bootstrap_servers[0], " Going on live." * live)
                    announced = True
                    time.sleep(live)
    except errors.KafkaError as error:
        raise UserError(explain(config, error)) from None
