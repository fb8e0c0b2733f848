import re

import pytest
import typer

from scorewatch.cli.check import check
from scorewatch.config.loading import load
from scorewatch.config.values import Section
from scorewatch.errors import UserError
from tests.driving import ROOT, scorewatch

VALID = """monitors:
  m:
    task: binary
    predictions: {files: p.jsonl}
    outcomes:
      files: o.jsonl
"""
KAFKA = "kafka:\n  bootstrap_servers: localhost:9092\n"


def loaded(folder, text):
    (folder / "c.yaml").write_text(text)
    return load(folder / "c.yaml")


@pytest.mark.parametrize(
    ("addition", "message"),
    [
        ("    horizn: 7d", "monitors.m.horizn: unknown key. Did you mean `horizon`?"),
        ("      horizon: 7d", "monitors.m.outcomes.horizon: unknown key. It belongs under a monitor's name"),
        ("      where: {$headers.model: a}", "monitors.m.outcomes.where: only Kafka records have a key and headers"),
        ("      where: {model: null}", "monitors.m.outcomes.where.model: give the values that it must have"),
        ("    labels: {feature: x}", "monitors.m.labels.feature: scorewatch sets this label itself"),
        ("    horizon: 7", "monitors.m.horizon: '7' is not a duration. Write a number and a unit"),
        ("    windows: 90s", "monitors.m.windows: a window is a whole number of minutes"),
        ("    start: soon", "monitors.m.start: found `soon`, but expected a time"),
        ("    threshold: high", "monitors.m.threshold: found `high`"),
        ("    score_scale: logits", "monitors.m.score_scale: `logits` is not known. Did you mean `logit`?"),
        ("    default_label: ok", "monitors.m.default_label: found `ok`, but expected 0 or 1"),
        ("    k: 5", "monitors.m.k: a binary monitor has no use for this key"),
        ("    lead: [rocauc]", "monitors.m.lead: this monitor has no metric `rocauc`. Did you mean `roc_auc`?"),
        ("      fields: {lable: y}", "monitors.m.outcomes.fields.lable: not a field of binary outcomes"),
        ("      fields: {id: {expr: lenght(a)}}", "monitors.m.outcomes.fields.id.expr: there is no function `lenght`"),
        ("      fields: {id: $key}", "monitors.m.outcomes.fields.id: only Kafka records have a key"),
        ("      fields: {id: $row}", "monitors.m.outcomes.fields.id: $row and $index need `rows`"),
        ("      where: a = 1", "monitors.m.outcomes.where: this is not a JMESPath expression"),
        ("      time_format: dd/MM/yyyy", "monitors.m.outcomes.time_format: write the date with strptime's codes"),
        (
            "      time_zone: Europe/Berln",
            "monitors.m.outcomes.time_zone: unknown time zone. Did you mean `Europe/Berlin`",
        ),
        ("    task: binary", "not valid YAML: `task` appears twice"),
        ("\thorizon: 7d", "not valid YAML: it is indented with a tab"),
        ("      time_format: %d", "not valid YAML: found character '%'"),
    ],
)
def test_error_names_file_line_key_and_fix(tmp_path, addition, message):
    with pytest.raises(UserError, match=re.escape(f"{tmp_path / 'c.yaml'}:7: {message}")):
        loaded(tmp_path, VALID + addition)


def keys_by_section():
    return {section.__name__: section.key_names() for section in _sections(Section)}


def _sections(parent):
    return [each for child in parent.__subclasses__() for each in (child, *_sections(child))]


@pytest.mark.parametrize(("section", "indent"), [("Config", 0), ("MonitorConfig", 4), ("StreamConfig", 6)])
def test_no_value_of_any_key_gives_a_traceback(tmp_path, section, indent):
    odd = ["", "true", "-1", "1e999", "~x/y", '"\\0"', "[]", "[[a], {b: c}]", "{}", "{a: [~]}", "{id: {columns: {}}}"]
    refused = 0
    for key in keys_by_section()[section]:
        for value in odd:
            try:
                loaded(tmp_path, f"{VALID}{' ' * indent}{key}: {value}")
            except UserError as error:
                refused += bool(re.match(r".*c\.yaml:\d+: ", str(error)))
    assert refused > len(keys_by_section()[section]) * len(odd) / 2


@pytest.mark.parametrize("content", [b"", b"[", b"- a", b"\xff\x00\x01", b"a: &a [*a]", b"a: 1\n---\nb: 2"])
def test_file_that_is_no_config_is_explained(tmp_path, content):
    (tmp_path / "c.yaml").write_bytes(content)
    with pytest.raises(UserError, match=r"c\.yaml"):
        load(tmp_path / "c.yaml")


def test_command_prints_the_error_alone(tmp_path):
    (tmp_path / "c.yaml").write_text(VALID.replace("binary", "binry"))
    done = scorewatch("check", "-c", "c.yaml", cwd=tmp_path)
    assert (done.returncode, done.stderr) == (
        2,
        "c.yaml:3: monitors.m.task: `binry` is not known. Did you mean `binary`?\n",
    )


def test_text_stays_text_and_an_empty_key_is_left_out(tmp_path):
    monitor = loaded(tmp_path, VALID + "    shadow: [1.10, no, 010]\n    alerts:\n").monitors["m"]
    assert (monitor.shadow, monitor.alerts) == (["1.10", "no", "010"], [])


@pytest.mark.parametrize(("tls", "protocol"), [("true", "SSL"), ("{}", "SSL"), ("false", "PLAINTEXT")])
def test_tls_without_files_is_still_tls(tmp_path, tls, protocol):
    assert loaded(tmp_path, f"{VALID}{KAFKA}  tls: {tls}").kafka.protocol == protocol


def test_inline_secret_is_refused_without_being_shown(tmp_path):
    with pytest.raises(UserError, match="env: VARIABLE") as refusal:
        loaded(tmp_path, f"{VALID}{KAFKA}  sasl: {{username: a, password: hunter2}}")
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize("path", sorted((ROOT / "config").rglob("*.yaml")), ids=lambda path: path.name)
def test_shipped_config_passes_check_and_can_run(path):
    load(path, live=True)
    with pytest.raises(typer.Exit) as done:
        check(path)
    assert done.value.exit_code == 0


def test_check_needs_no_secret(tmp_path):
    loaded(tmp_path, VALID + "schema_registry: {url: http://localhost:8081, username: a, password: {env: NOT_SET}}")
    with pytest.raises(typer.Exit) as done:
        check(tmp_path / "c.yaml")
    assert done.value.exit_code == 0


def test_every_key_is_documented():
    documented = set(re.findall(r"`(\w+)`", (ROOT / "docs" / "config.md").read_text()))
    assert {key for keys in keys_by_section().values() for key in keys} - documented == set()
