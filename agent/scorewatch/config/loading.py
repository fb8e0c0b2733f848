"""Reads a config file, and turns each mistake into a line that names the file, line, key and fix."""

import glob
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from scorewatch.alerts.registry import DEFAULT_RULES
from scorewatch.config.monitor import MonitorConfig
from scorewatch.config.root import Config, Included
from scorewatch.config.values import Problem
from scorewatch.errors import UserError, did_you_mean
from scorewatch.tasks.registry import TASKS

Keys = Sequence[str | int]
_WORDS = {"true": True, "false": False, "null": None, "~": None, "": None}


def load(path: Path, live: bool = False) -> Config:
    """With `live`, also insist on what only the long-running agent needs.

    A mistake in an included file is not raised, but kept in `included`, since it concerns only that file's monitors.
    """
    document, locate = _read(path)
    config = _checked(document, path, locate, live)
    files = _included_files(config.include, path)
    included = Included(files)
    monitors = {}
    owners = dict.fromkeys(config.monitors, path)
    for file in files:
        try:
            own = _monitors_of(file, document, live)
        except UserError as error:
            included.problems[file] = str(error)
            continue
        for name, monitor in own.items():
            if owners.setdefault(name, file) == file:
                monitors[name] = monitor
                included.origins[name] = file
                continue
            # Nothing says which of two included files the name, and so the state, belongs to.
            monitors.pop(name, None)
            included.origins.pop(name, None)
            for each in {file, owners[name]} - {path}:
                included.problems[each] = f"{file} and {owners[name]} both have a monitor `{name}`. Rename one."
    return config.including(monitors, included, path.absolute())


def _included_files(patterns: list[Path], main: Path) -> list[Path]:
    """A plain name counts though its file is missing, so that this shows."""
    folder = main.absolute().parent
    found: set[Path] = set()
    for pattern in patterns:
        written = str(pattern.relative_to(folder) if pattern.is_relative_to(folder) else pattern)
        is_plain = glob.escape(written) == written
        names = [written] if is_plain else glob.glob(written, root_dir=folder, recursive=True)
        found |= {folder / name for name in names}
    return sorted(found - {main.absolute()})


def _monitors_of(file: Path, main: dict[str, Any], live: bool) -> dict[str, MonitorConfig]:
    """They are checked as if they stood in the main file, but their paths start at their own."""
    document, locate = _read(file)
    for key in document if isinstance(document, dict) else ["config"]:
        if key != "monitors":
            raise UserError(f"{locate([key])}{key}: an included file has only `monitors`, with its monitors under it.")
    return _checked(main | {"monitors": None, "include": None} | document, file, locate, live).monitors


def _read(path: Path) -> tuple[Any, Callable[[Keys], str]]:
    """A file's values, and a way to name the place of any key in it."""
    try:
        root = yaml.compose(path.read_bytes(), yaml.BaseLoader)
        document = _plain(root) if root else {}
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}. `scorewatch init` drafts a config.") from None
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        place = f"{path}:{mark.line + 1}" if mark else path
        raise UserError(f"{place}: not valid YAML: {_yaml_problem(error)}.") from None
    return document, lambda keys: f"{path}:{_line(root, keys)}: "


def _checked(document: Any, path: Path, locate: Callable[[Keys], str], live: bool) -> Config:
    config = parse(document, path.absolute().parent, locate)
    for name, monitor in config.monitors.items():
        if live and monitor.horizon is None:
            fix = "Say how long an outcome may take, such as `horizon: 7d`"
            raise UserError(f"{locate(('monitors', name))}monitors.{name}.horizon: this key is required to run. {fix}.")
    return config


def parse(document: Any, folder: Path, locate: Callable[[Keys], str] = lambda keys: "") -> Config:
    try:
        return Config.model_validate(
            document, context={"folder": folder, "tasks": TASKS, "rules": DEFAULT_RULES.keys()}
        )
    except ValidationError as failure:
        problems = [(_as_written(keys), text) for keys, text in map(_explain, failure.errors())]
        lines = (f"{locate(keys)}{_name(document, keys)}: {text}" for keys, text in problems)
        raise UserError("\n".join(line if line[-1] in ".?" else line + "." for line in lines)) from None


def _as_written(keys: Keys) -> Keys:
    """A task's keys are kept under `task`, but written beside it."""
    return (*keys[:2], *keys[3:]) if len(keys) > 3 and keys[2] == "task" else keys


def _yaml_problem(error: Exception) -> str:
    if isinstance(error, yaml.reader.ReaderError):
        return "it is not plain text. Save it as UTF-8"
    problem = str(getattr(error, "problem", "it is nested too deeply"))
    if "'\\t'" in problem:
        return "it is indented with a tab. Use spaces"
    if "appears twice" in problem:
        return f"{problem}. Remove one"
    return f"{problem}. Check the indentation, and put values that hold any of : [ ] {{ }} * % ` in quotes"


def _plain(node: yaml.Node) -> Any:
    """Scalars stay text until the schema types them, so `no`, `1.10` and `010` mean what they say."""
    if isinstance(node, yaml.SequenceNode):
        return [_plain(item) for item in node.value]
    if isinstance(node, yaml.ScalarNode):
        return node.value if node.style else _WORDS.get(node.value.lower(), node.value)
    own: dict[Any, Any] = {}
    for key, value in node.value:
        if not isinstance(key, yaml.ScalarNode) or key.value in own:
            problem = f"`{key.value}` appears twice" if isinstance(key, yaml.ScalarNode) else "a key must be a name"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
        own[key.value] = _plain(value)
    merged = own.pop("<<", [])
    for inherited in merged if isinstance(merged, list) else [merged]:
        if not isinstance(inherited, dict):
            raise yaml.MarkedYAMLError(problem="`<<` takes keys and values", problem_mark=node.start_mark)
        own = inherited | own
    return own


def _name(document: Any, keys: Keys) -> str:
    """The keys as the user wrote them, without the steps that short forms stand for."""
    names = []
    for key in keys:
        if isinstance(document, list) and isinstance(key, int) and key < len(document):
            document = document[key]
        elif isinstance(document, dict) and isinstance(key, str):
            document = document.get(key)
        else:
            continue
        names.append(str(key))
    return ".".join(names) or "config"


def _line(node: yaml.Node | None, keys: Keys) -> int:
    """The line of the deepest of these keys that the file has."""
    line = 0
    for key in keys:
        if isinstance(node, yaml.MappingNode) and isinstance(key, str):
            line, node = next(((k.start_mark.line, v) for k, v in node.value if k.value == key), (line, None))
        elif isinstance(node, yaml.SequenceNode) and isinstance(key, int) and key < len(node.value):
            node = node.value[key]
            line = node.start_mark.line
    return line + 1


def _explain(error: ErrorDetails) -> tuple[Keys, str]:
    keys = error["loc"]
    context = error.get("ctx", {})
    if cause := context.get("error"):
        return (*keys, *(cause.keys if isinstance(cause, Problem) else ())), str(cause)
    if error["type"] == "missing":
        return keys, "this key is required. Add it"
    if error["type"] == "literal_error":
        choices = context["expected"].split("'")[1::2]
        return keys, f"`{error['input']}` is not known. {did_you_mean(error['input'], choices)}"
    if error["type"] in ("model_type", "dict_type"):
        return keys, "expected keys and values here, one `key: value` a line"
    if error["type"] == "string_pattern_mismatch":
        return keys, f"found `{error['input']}`, but expected a plain name that matches {context['pattern']}"
    found = f"found `{error['input']}`, but " if isinstance(error["input"], str) else ""
    return keys, found + error["msg"].replace("Input", "it").replace("String", "it").replace("List", "the list")
