"""A PostgreSQL server with one user, who needs a password."""

import os
import secrets
import shutil
import signal
import subprocess
from pathlib import Path

import psycopg

from tests.servers.process import LOOPBACK, Server, find_program, free_port

DEBIAN_FOLDERS = Path("/usr/lib/postgresql")  # its programs are not on PATH


def _find(name: str) -> str:
    return find_program(*map(str, sorted(DEBIAN_FOLDERS.glob(f"*/bin/{name}"), reverse=True)), name)


class Postgres(Server):
    _stop_signal = signal.SIGINT  # on SIGTERM it would wait for every client to leave

    def __init__(self) -> None:
        self._program = _find("postgres")
        initdb = _find("initdb")
        super().__init__()
        self.port = free_port()
        self.password = secrets.token_hex(12)
        self.url = f"postgresql://scorewatch:{self.password}@{LOOPBACK}:{self.port}/postgres"
        (self.folder / "password").write_text(self.password)
        if os.geteuid() == 0:  # as which it refuses to run
            self._user = "nobody"
            shutil.chown(self.folder, self._user)
        options = ["--username=scorewatch", "--pwfile=password", "--auth=scram-sha-256", "--encoding=UTF8", "--no-sync"]
        command = [initdb, *options, "--locale=C", "data"]
        subprocess.run(command, cwd=self.folder, user=self._user, check=True, capture_output=True)

    def connect(self, autocommit: bool = True) -> psycopg.Connection:
        return psycopg.connect(self.url, autocommit=autocommit)

    def execute(self, statement: str) -> None:
        with self.connect() as connection:
            connection.execute(statement)

    def close(self) -> None:
        self.stop()  # a kill would leave its shared memory behind
        super().close()

    def _command(self) -> list[str]:
        return [self._program, "-D", "data", "-h", LOOPBACK, "-p", str(self.port), "-k", "", "-c", "fsync=off"]

    def _is_ready(self) -> bool:
        try:
            self.connect().close()
        except psycopg.OperationalError:
            return False
        return True
