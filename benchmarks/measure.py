"""CPU time of whole processes: a command, or an agent until it has read everything."""

import json
import os
import resource
import signal
import subprocess
import time
from pathlib import Path

from tests.driving import Agent

_TICKS = os.sysconf("SC_CLK_TCK")


def _children_cpu():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def command(*arguments):
    """Its CPU seconds, and the JSON that it printed last."""
    before = _children_cpu()
    output = subprocess.run(list(map(str, arguments)), check=True, capture_output=True, text=True).stdout
    return _children_cpu() - before, json.loads(output if output.startswith("{\n") else output.splitlines()[-1])


def cpu_so_far(process):
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / _TICKS


def wait_for_events(agent, events):
    while True:
        status = agent.status()
        assert not status["failure"], agent.log
        if (
            status["caught_up"]
            and status["events"].get("predictions", 0) + status["events"].get("outcomes", 0) >= events
        ):
            return
        time.sleep(0.4)


def agent(folder, config, events):
    """The CPU seconds of `scorewatch run` with its default checkpoints, from its start to its exit."""
    running = Agent(folder, config | {"checkpoint_every": "5s"})
    before = _children_cpu()
    running.start()
    try:
        wait_for_events(running, events)
    finally:
        running.stop(signal.SIGTERM)
    return _children_cpu() - before, running
