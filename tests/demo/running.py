"""The demo, for tests that watch it run."""

import subprocess
from contextlib import contextmanager

from tests.driving import COMMAND
from tests.servers import free_port, wait_until
from tests.servers.process import answers_ok, http_get


@contextmanager
def running_demo(*options):
    """Gives the address of `scorewatch demo` once it is through its history."""
    address = f"127.0.0.1:{free_port()}"

    def caught_up():
        assert process.poll() is None
        if not answers_ok(f"http://{address}/-/ready"):
            return False
        return all(
            each["caught_up"] for each in http_get(f"http://{address}/api/v1/status").json()["monitors"].values()
        )

    with subprocess.Popen([*COMMAND, "demo", "--listen", address, *map(str, options)]) as process:
        try:
            wait_until(caught_up, 120, "the demo to go live")
            yield address
        finally:
            process.terminate()
    assert process.returncode == 0
