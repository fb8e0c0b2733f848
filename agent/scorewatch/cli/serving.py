"""What `run` and `demo` share: the log, and the signals that stop and reload the agent."""

import logging
import signal
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from scorewatch.runtime.service import Service


def start_logging() -> None:
    logging.Formatter.converter = time.gmtime
    logging.basicConfig(format="%(asctime)sZ %(levelname)s %(message)s", datefmt="%Y-%m-%dT%H:%M:%S")
    logging.getLogger("scorewatch").setLevel(logging.INFO)
    # Their failures reach the log in the agent's own words, once, where they would repeat them at every retry.
    for name in ("kafka", "uvicorn.error"):
        logging.getLogger(name).setLevel(logging.CRITICAL if name == "kafka" else logging.ERROR)


def serve(service: "Service", started: Callable[[], None]) -> None:
    signal.signal(signal.SIGTERM, lambda *_: service.stop())
    signal.signal(signal.SIGINT, lambda *_: service.stop())
    signal.signal(signal.SIGHUP, lambda *_: service.reload())
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGHUP])  # held back since the launch
    service.run(started)
