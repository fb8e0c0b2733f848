"""A file for each team, of which a bad one concerns only its own monitors."""

import json

import pytest

from scorewatch.config.loading import load
from tests.driving import Agent, scorewatch, write_lines
from tests.faults.live import events, monitor, saved
from tests.servers import wait_until
from tests.test_service import in_this_process

GOOD = monitor({"files": "p.jsonl"}, {"files": "o.jsonl"})


@pytest.fixture
def agent(tmp_path):
    (tmp_path / "teams").mkdir()
    for name, records in zip("po", events(0, 50), strict=True):
        write_lines(tmp_path / f"teams/{name}.jsonl", records)
    return Agent(tmp_path, {"include": ["teams/*.yaml"]})


def write(agent, team, **monitors):
    (agent.folder / f"teams/{team}.yaml").write_text(json.dumps({"monitors": monitors}, indent=1))


def validity(agent):
    return {labels["file"].rpartition("/")[2]: value for labels, value in agent.gauges("scorewatch_config_file_valid")}


def test_a_bad_file_stops_no_other_at_the_start_and_keeps_its_monitors_on_a_reload(agent):
    write(agent, "a", fraud=GOOD)
    write(agent, "b", eta=GOOD | {"horizn": "1d"})
    with in_this_process(agent) as service:
        saved(agent, "fraud", joined=50)
        assert validity(agent) == {"a.yaml": 1, "b.yaml": 0}
        assert "b.yaml is refused" in agent.get("/").text

        (agent.folder / "teams/a.yaml").write_text("monitors: [")
        write(agent, "b", eta=GOOD)
        for extra in "first", "second":
            write(agent, "c", **{extra: GOOD})
            service.reload()
            wait_until(lambda: service.snapshots.keys() == {"fraud", "eta", extra})  # noqa: B023
        saved(agent, "eta", joined=50)
        assert validity(agent) == {"a.yaml": 0, "b.yaml": 1, "c.yaml": 1}

        (agent.folder / "teams/a.yaml").unlink()
        service.reload()
        wait_until(lambda: "fraud" not in service.snapshots)


def test_an_agent_whose_files_are_all_bad_still_serves(agent):
    write(agent, "a")
    with in_this_process(agent):
        assert "a.yaml is refused" in agent.get("/").text


def test_check_fails_on_a_bad_file_unless_it_is_asked_about_another(agent):
    write(agent, "a", fraud=GOOD)
    write(agent, "b", eta={"horizn": "1d"} | GOOD)
    whole = scorewatch("check", "-c", agent.config_file)
    assert (whole.returncode, "b.yaml:4: monitors.eta.horizn: unknown key" in whole.stderr) == (2, True)
    assert scorewatch("check", "-c", agent.config_file, "-m", "fraud").returncode == 0


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("listen: 0.0.0.0:80", "an included file has only `monitors`"),
        ("- a", "an included file has only `monitors`"),
        ("", "monitors: this key is required"),
        (json.dumps({"monitors": {"m": GOOD | {"horizon": None}}}), "required to run"),
        (json.dumps({"monitors": {"m": GOOD | {"outcomes": {"topic": "t"}}}}), "to read a topic"),
    ],
)
def test_what_a_file_may_not_hold(agent, text, problem):
    (agent.folder / "teams/a.yaml").write_text(text)
    (found,) = load(agent.config_file, live=True).included.problems.values()
    assert problem in found


def test_no_file_takes_over_the_name_of_another_ones_monitor(agent):
    agent.configure({"include": ["teams/*.yaml", "missing.yaml"], "monitors": {"main": GOOD}})
    write(agent, "z", fraud=GOOD, eta=GOOD)
    before = load(agent.config_file)
    write(agent, "a", fraud=GOOD | {"horizon": "9h"}, main=GOOD | {"horizon": "9h"})
    after = load(agent.config_file)
    assert after.monitors.keys() == {"main", "eta"}
    assert {path.name for path in after.included.problems} == {"a.yaml", "z.yaml", "missing.yaml"}
    assert {each.horizon for each in after.keeping(before).monitors.values()} == {before.monitors["fraud"].horizon}
