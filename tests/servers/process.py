"""Running an outside program as a server: finding it, giving it a port, waiting for it and ending it."""

import atexit
import os
import random
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import Self, TypeVar

import httpx

T = TypeVar("T")

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "scorewatch"  # filled by .ci/install
LOOPBACK = "127.0.0.1"
# Below the ephemeral range, so that no outgoing connection takes a server's port while it restarts.
PORTS = range(15_000, 32_000)
START_TIMEOUT_S = 90
STOP_TIMEOUT_S = 20

_ports_given: set[int] = set()


class MissingProgram(Exception):
    """An outside program is not installed."""


def find_program(*names: str) -> str:
    """Return the path of the first of `names` in the cache or on PATH."""
    for name in names:
        if path := shutil.which(name, path=CACHE / "programs" / "bin") or shutil.which(name):
            return path
    raise MissingProgram(f"{' or '.join(names)} is not on PATH; run .ci/install")


def free_port() -> int:
    """Return a loopback port that nothing listens on and that no earlier call returned."""
    while True:
        # Tests seed the global generator, which would hand parallel workers the same ports.
        port = random.SystemRandom().choice(PORTS)
        if port in _ports_given:
            continue
        with socket.socket() as probe:
            try:
                probe.bind((LOOPBACK, port))
            except OSError:
                continue
        _ports_given.add(port)
        return port


def wait_until(condition: Callable[[], T], timeout_s: float = 30, what: str = "") -> T:
    """Poll `condition` and return its first truthy value. Its exceptions are not caught."""
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout_s} s for {what or condition}; its last value was {value!r}")
        time.sleep(0.05)
    return value


def http_get(url: str, **params: str) -> httpx.Response:
    """Ask a local server directly, whatever proxy the environment names."""
    return httpx.get(url, params=params, timeout=10, trust_env=False, verify=False)  # no TLS, so load no roots


def answers_ok(url: str) -> bool:
    try:
        return http_get(url).is_success
    except httpx.TransportError:
        return False


class Server(ABC):
    """A child process whose ports and folder outlive a restart."""

    _user: str | None = None
    _stop_signal = signal.SIGTERM

    def __init__(self) -> None:
        self._name = type(self).__name__
        self._process: subprocess.Popen[bytes] | None = None
        self.folder = Path(tempfile.mkdtemp(prefix=f"scorewatch-{self._name.lower()}-"))
        self.log_file = self.folder / "server.log"
        atexit.register(self.close)

    @abstractmethod
    def _command(self) -> list[str]: ...

    @abstractmethod
    def _is_ready(self) -> bool: ...

    def start(self) -> Self:
        """Return once the server answers. Does nothing to one that is running."""
        if self._process is not None and self._process.poll() is None:
            return self
        with self.log_file.open("ab") as log:
            process = self._process = subprocess.Popen(
                self._command(), cwd=self.folder, user=self._user, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
        try:
            wait_until(lambda: process.poll() is not None or self._is_ready(), START_TIMEOUT_S, self._name)
            if process.returncode is not None:
                raise RuntimeError(f"{self._name} exited with status {process.returncode} while starting")
        except BaseException as error:
            self.kill()
            error.add_note(f"The end of its log:\n{self.log_file.read_text(errors='replace')[-4000:]}")
            raise
        return self

    def stop(self) -> None:
        """Shut down in good order, keeping the data."""
        if self._process is None:
            return
        self._process.send_signal(self._stop_signal)
        try:
            self._process.wait(STOP_TIMEOUT_S)
        except subprocess.TimeoutExpired:
            self.kill()

    def kill(self) -> None:
        """End the process as a crash would, keeping the data. Kafka then takes ten seconds to come back."""
        if self._process is not None:
            self._process.kill()
            self._process.wait()

    def restart(self) -> None:
        self.stop()
        self.start()

    def close(self) -> None:
        """End the process and remove the data."""
        self.kill()
        shutil.rmtree(self.folder, ignore_errors=True)
        atexit.unregister(self.close)

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *exception: object) -> None:
        self.close()
