"""Real servers for tests and benchmarks, each on free loopback ports with its data in a temporary folder.

Use one as a context manager: entering starts it, and leaving stops it and removes its data.
"""

from tests.servers.alertmanager import Alertmanager
from tests.servers.kafka import Kafka
from tests.servers.postgres import Postgres
from tests.servers.process import MissingProgram, free_port, wait_until
from tests.servers.prometheus import Prometheus
from tests.servers.webhook import Webhook

__all__ = ["Alertmanager", "Kafka", "MissingProgram", "Postgres", "Prometheus", "Webhook", "free_port", "wait_until"]
