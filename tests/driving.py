"""Ways for tests to drive the product: a replay in this process, the command, and a running agent."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import httpx
from prometheus_client.parser import text_string_to_metric_families

from scorewatch.config.loading import parse
from scorewatch.outputs.summary import summary
from scorewatch.runtime.replay import replay
from tests.servers import free_port, wait_until

ROOT = Path(__file__).parent.parent
COMMAND = [sys.executable, "-m", "scorewatch"]


def write_lines(path, events):
    """Events that are already text are written as they are."""
    path.write_text("".join((event if isinstance(event, str) else json.dumps(event)) + "\n" for event in events))
    return path


def monitor_config(folder, **settings):
    """Both streams default to JSON Lines files in the folder."""
    for stream in ("predictions", "outcomes"):
        settings[stream] = {"files": f"{stream}.jsonl"} | settings.get(stream, {})
    return parse({"monitors": {"model": {"task": "binary"} | settings}}, folder).monitors["model"]


def replay_events(folder, predictions, outcomes, /, **settings):
    """The monitor after these events."""
    write_lines(folder / "predictions.jsonl", predictions)
    write_lines(folder / "outcomes.jsonl", outcomes)
    return replay("model", monitor_config(folder, **settings), folder)


def summary_of(monitor):
    return summary(monitor.engine, monitor.state)


def stored_summary(opening):
    """Of what `read_state(...)` or a worker's `stored()` opens."""
    with opening as stored:
        return summary(stored.engine, stored.state, totals=stored.totals())


def values(document, version=None, segment_value=None):
    """The metrics of one result in a monitor's summary."""
    (result,) = (r for r in document["results"] if (r["version"], r["segment_value"]) == (version, segment_value))
    return {name: metric["value"] for name, metric in result["metrics"].items()}


def scorewatch(*arguments, **options):
    return subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=300, **options)


class Agent:
    """`scorewatch run` on a free loopback port, with its config, state and log in a folder."""

    def __init__(self, folder, config, env=None):
        self.folder, self.address, self._env = Path(folder), f"127.0.0.1:{free_port()}", env
        self.url, self.config_file = f"http://{self.address}", self.folder / "scorewatch.yaml"
        self.folder.mkdir(parents=True, exist_ok=True)
        self.configure(config)

    def configure(self, config):
        self.config_file.write_text(json.dumps({"listen": self.address, "checkpoint_every": "0.3s"} | config, indent=1))

    def start(self, wait=True):
        with (self.folder / "agent.log").open("a") as log:
            self.process = subprocess.Popen(
                [*COMMAND, "run", "-c", self.config_file], stdout=log, stderr=log, env=self._env
            )
        if wait:
            wait_until(self._ready, 60, "the agent to be ready")
        return self

    def _ready(self):
        assert self.process.poll() is None, self.log
        try:
            return self.get("/-/ready").is_success
        except httpx.TransportError:
            return False

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        return self.process.wait(60)

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop(signal.SIGKILL)

    @property
    def log(self):
        return (self.folder / "agent.log").read_text()

    def get(self, path):
        return httpx.get(self.url + path, timeout=30, verify=False)  # no TLS here, so skip loading its certificates

    def status(self, monitor="model"):
        return self.get("/api/v1/status").json()["monitors"][monitor]

    def summary(self, monitor="model"):
        """As of the last checkpoint."""
        return wait_until(lambda: self.get("/api/v1/summary").json()["monitors"].get(monitor), 60, "a checkpoint")

    def gauges(self, name, **labels):
        """The labels and value of each series that has these labels."""
        samples = (s for family in text_string_to_metric_families(self.get("/metrics").text) for s in family.samples)
        return [(s.labels, s.value) for s in samples if s.name == name and labels.items() <= s.labels.items()]
