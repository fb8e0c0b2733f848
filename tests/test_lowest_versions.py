"""The lowest versions that pyproject.toml allows really work. It downloads them: LOWEST=1 pytest tests/test_lowest*"""

import os
import subprocess
import sys
import tomllib

import pytest
from packaging.requirements import Requirement

from tests.driving import ROOT

# Between them these import every dependency, and use it as the agent does.
TESTS = [
    "agent",
    "tests/config/test_loading.py",
    "tests/events",
    "tests/ingest",
    "tests/onboarding",
    "tests/outputs/test_commands.py",
    "tests/outputs/test_prometheus.py",
    "tests/sources",
    "--ignore=tests/sources/test_registry.py",  # it needs Confluent's client, which is not installed there
]


def lowest(lines):
    for requirement in map(Requirement, lines):
        extras = f"[{','.join(requirement.extras)}]" if requirement.extras else ""
        floors = [f"=={each.version}" for each in requirement.specifier if each.operator == ">="]
        yield requirement.name + extras + "".join(floors)


@pytest.mark.skipif(not os.environ.get("LOWEST"), reason="set LOWEST=1 to install the lowest versions and test them")
def test_the_lowest_declared_versions_work(tmp_path):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = [line for extra in ("avro", "protobuf", "sql") for line in project["optional-dependencies"][extra]]
    tools = ["pytest", "hypothesis", "playwright", "pandas", "polars"]
    python = tmp_path / "bin" / "python"
    subprocess.run([sys.executable, "-m", "venv", tmp_path], check=True)
    wanted = [*lowest(project["dependencies"] + extras), *tools]
    subprocess.run([python, "-m", "pip", "install", "--quiet", *wanted, "--editable", ROOT], check=True)

    assert subprocess.run([python, "-m", "pytest", "-q", *TESTS], cwd=ROOT).returncode == 0
