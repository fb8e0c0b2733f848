import os
import signal

from tests.driving import Agent, scorewatch, write_lines
from tests.faults.live import monitor
from tests.servers import wait_until


def test_sighup_during_the_start_becomes_a_reload(tmp_path):
    agent = Agent(tmp_path, {"monitors": {"model": monitor({"files": "p.jsonl"}, {"files": "o.jsonl"})}})
    config = agent.config_file.read_text()
    agent.config_file.unlink()
    os.mkfifo(agent.config_file)  # which holds the agent in its start until it is written to
    agent.start(wait=False)
    try:
        with agent.config_file.open("w") as pipe:
            agent.process.send_signal(signal.SIGHUP)
            agent.config_file.unlink()
            agent.config_file.write_text(config)
            pipe.write(config)
        wait_until(lambda: "Reloaded the config" in agent.log)
    finally:
        assert agent.stop() == 0


def test_a_terminal_without_some_letters_still_gets_the_result(tmp_path):
    rows = [{"id": n, "ts": "2026-03-02", "prediction": n, "actual": n + 1, "region": "Zoë"} for n in range(30)]
    arguments = (
        "--task",
        "regression",
        "--predictions",
        write_lines(tmp_path / "rows.jsonl", rows),
        "--segment",
        "region",
    )
    run = scorewatch("replay", *arguments, env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert (run.returncode, "Zo\\xeb" in run.stdout) == (0, True), run.stderr
