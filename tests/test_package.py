"""The built wheel is whole: it runs with nothing from the checkout."""

import ast
import json
import os
import subprocess
import sys
import tomllib
import zipfile
from importlib.metadata import packages_distributions

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from scorewatch.alerts.registry import DEFAULT_RULES
from scorewatch.tasks.registry import TASKS
from tests.driving import ROOT, write_lines


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    subprocess.run([sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", folder, ROOT], check=True)
    return next(folder.glob("*.whl"))


def test_wheel_holds_every_file_of_the_package(wheel):
    files = (path for path in (ROOT / "agent/scorewatch").rglob("*") if path.is_file() and path.suffix != ".pyc")

    with zipfile.ZipFile(wheel) as archive:
        assert {path.relative_to(ROOT / "agent").as_posix() for path in files} <= set(archive.namelist())


def test_installed_wheel_runs_outside_the_checkout(wheel, tmp_path):
    site = tmp_path / "site"
    subprocess.run([sys.executable, "-m", "pip", "install", "--no-deps", "--no-index", "-t", site, wheel], check=True)
    time = "2026-03-02T10:00:00Z"
    write_lines(tmp_path / "p.jsonl", [{"id": i, "ts": time, "score": i / 4} for i in range(4)])
    write_lines(tmp_path / "o.jsonl", [{"id": i, "ts": time, "label": i % 2} for i in range(4)])

    def run(*command):
        return subprocess.check_output(command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(site)}, text=True)

    replay = "replay --task binary --predictions p.jsonl --outcomes o.jsonl --json --report review.html"
    summary = json.loads(run(site / "bin/scorewatch", *replay.split()))

    assert run(sys.executable, "-c", "import scorewatch; print(scorewatch.__file__)").startswith(str(site))
    assert summary["monitors"]["default"]["results"][0]["metrics"]["roc_auc"]["value"] == 0.75
    assert "data-verdict" in (tmp_path / "review.html").read_text()


def test_package_imports_only_what_it_declares():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = [line for extra, lines in project["optional-dependencies"].items() if extra != "dev" for line in lines]
    declared = {canonicalize_name(Requirement(line).name) for line in project["dependencies"] + extras}
    nodes = [
        node for path in (ROOT / "agent/scorewatch").rglob("*.py") for node in ast.walk(ast.parse(path.read_text()))
    ]
    modules = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    modules += [node.module for node in nodes if isinstance(node, ast.ImportFrom) and not node.level]
    outside = {module.partition(".")[0] for module in modules} - sys.stdlib_module_names - {"scorewatch"}
    providers = packages_distributions()

    assert {name for name in outside if declared.isdisjoint(map(canonicalize_name, providers[name]))} == set()


def named_outside(names, homes):
    """The string literals and class names in the source that are one of these names, but for the files at home."""
    source = ROOT / "agent/scorewatch"
    found = set()
    for path in source.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            name = node.value if isinstance(node, ast.Constant) else getattr(node, "id", None)
            place = path.relative_to(source).as_posix()
            if isinstance(name, str) and name in names and not place.startswith(homes(name)):
                found.add((place, name))
    return found


def test_a_task_is_named_only_in_its_folder_and_the_registry():
    names = {*TASKS, *(task.__name__ for task in TASKS.values())}
    assert named_outside(names, lambda name: (f"tasks/{name.lower()}/", "tasks/registry.py")) == set()


def test_a_rule_is_named_only_in_its_file_the_registry_and_released_formats():
    def homes(name):
        return (
            DEFAULT_RULES[name].__module__.removeprefix("scorewatch.").replace(".", "/"),
            "alerts/registry.py",
            "state/format_",
        )

    assert named_outside(DEFAULT_RULES, homes) == set()
