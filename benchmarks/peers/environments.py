"""The virtual environments of river and Flink, built in the cache folder on first use.

They stay apart from the project's because Flink pins old releases of numpy and pyarrow. It also needs Java 17,
and Maven to fetch its Kafka connector.

    python benchmarks/peers/environments.py river    # prints the interpreter's path
"""

import os
import subprocess
import sys
import venv
from pathlib import Path
from typing import NamedTuple

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "scorewatch"


class Needs(NamedTuple):
    packages: tuple[str, ...]
    jars: tuple[str, ...] = ()


ENVIRONMENTS = {
    "river": Needs(("river==0.28.0", "orjson")),
    "flink": Needs(("apache-flink==2.3.0",), ("org.apache.flink:flink-sql-connector-kafka:5.0.0-2.2",)),
}


def python_for(peer: str) -> Path:
    """Return the peer's interpreter, first building its environment if that is absent, unfinished or out of date."""
    needs = ENVIRONMENTS[peer]
    folder = CACHE / peer
    python, receipt = folder / "bin" / "python", folder / "installed.txt"
    if python.exists() and receipt.exists() and receipt.read_text() == repr(needs):
        return python
    print(f"Building the {peer} environment in {folder}", file=sys.stderr)
    venv.create(folder, clear=True, symlinks=True, with_pip=True)
    _run(python, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", *needs.packages)
    for jar in needs.jars:
        _run(
            "mvn", "--batch-mode", "--quiet", "dependency:copy", f"-Dartifact={jar}", f"-DoutputDirectory={folder}/jars"
        )
    receipt.write_text(repr(needs))
    return python


def _run(*command: str | Path) -> None:
    subprocess.run(command, check=True, stdout=sys.stderr)


if __name__ == "__main__":
    for name in sys.argv[1:] or ENVIRONMENTS:
        print(python_for(name))
