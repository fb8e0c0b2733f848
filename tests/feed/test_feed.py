import os
import time

import pytest

from scorewatch.feed.feed import FeedState
from scorewatch.monitor import Monitor
from scorewatch.runtime.loop import MonitorLoop
from scorewatch.sources.files import Files
from scorewatch.time import DAY, HOUR, MINUTE, NEVER, SECOND, instant_text, wall_clock
from tests.driving import monitor_config, write_lines
from tests.faults.live import events
from tests.simulation.process import NOW, START, Process, new_topics, topic_config


@pytest.fixture
def topics():
    return new_topics(2, 2)


@pytest.fixture
def start(tmp_path, topics):
    return lambda **settings: Process(tmp_path, topic_config(tmp_path, task="regression", **settings), topics)


def clocks(process):
    return process.monitor.state.history.clocks


def test_a_lagging_partition_holds_everything_back_until_it_is_read(start, topics):
    predictions, outcomes = events(0, 3000)
    for partition in 0, 1:
        topics["predictions"].append(predictions[partition::2], partition)
    topics["outcomes"].append(outcomes)
    topics["predictions"].lagging = {"partition 1"}
    with start() as process:
        for _ in range(5):
            process.step()
        assert clocks(process) == {"predictions": NEVER, "outcomes": NEVER}
        topics["predictions"].lagging = set()
        assert process.drain().monitor.state.events["joined"] == 3000


def test_a_quiet_partition_holds_the_clock_only_while_it_may_still_be_sending(start, topics):
    predictions = events(0, 500)[0]
    topics["predictions"].append(predictions[:100], 0)
    topics["predictions"].append(predictions[100:], 1)
    with start() as process:
        assert clocks(process.drain())["predictions"] < START + DAY
        assert clocks(process.drain(NOW + MINUTE))["predictions"] > START + 4 * DAY


def test_idle_predictions_follow_the_outcome_clock_but_not_the_reverse(start, topics):
    topics["predictions"].append(events(0, 100)[0])
    topics["outcomes"].append(events(0, 300)[1])
    with start() as process:
        before = dict(clocks(process.drain().drain(NOW + MINUTE)))
        assert before["predictions"] == before["outcomes"] > START + 2 * DAY
        topics["predictions"].append(events(300, 900)[0])
        assert clocks(process.drain(NOW + HOUR))["outcomes"] == before["outcomes"]


def test_a_label_feed_that_resumes_one_partition_first_loses_no_label(start, topics):
    predictions, outcomes = events(0, 1200)
    topics["predictions"].append(predictions)
    for partition in 0, 1:
        topics["outcomes"].append(outcomes[partition:100:2], partition)
    with start() as process:
        process.drain()
        for partition in 0, 1:
            topics["outcomes"].append(outcomes[100 + partition :: 2], partition)
            process.drain(NOW + HOUR + partition * SECOND)
        assert process.monitor.state.events["joined"] == 1200


def test_two_stray_times_in_a_row_do_not_move_the_clock(start, topics):
    predictions = events(0, 100)[0]
    for event in predictions[50:52]:
        event["ts"] = instant_text(START + 200 * DAY)
    topics["predictions"].append(predictions)
    with start() as process:
        assert START < clocks(process.drain())["predictions"] < START + DAY


def test_an_outage_does_not_move_a_saved_position_back(start, topics):
    for topic, each in zip(topics.values(), events(0, 500), strict=True):
        topic.append(each)
    with start() as process:
        process.step()
        process.step()
        topics["outcomes"].down = True
        for stream in process.feed.streams.values():
            stream.read(NEVER, 0, NOW)
        process.step()
        process.save()
    topics["outcomes"].down = False
    with start() as process:
        counts = process.drain().monitor.state.events
        assert (counts["predictions"], counts["outcomes"], counts["duplicates"]) == (500, 500, 0)


@pytest.mark.parametrize("filler", [b"not json", b'{"padding": "%s"}' % (b"x" * 50_000)], ids=["many", "large"])
def test_rejects_behind_a_waiting_event_are_not_read_without_bound(start, topics, filler):
    count = 5000 if len(filler) < 100 else 400
    topics["predictions"].append([*events(0, 10)[0], *[filler] * count])
    topics["predictions"].most, topics["outcomes"].down = 50, True
    with start() as process:
        process.feed.batch_rows = 4000
        for _ in range(100):
            process.step()
        assert process.feed.streams["predictions"].lanes["partition 0"].lag > 0.8 * count
        topics["outcomes"].down = False
        assert process.drain().monitor.state.events["rejected"] == count


def test_a_retention_gap_counts_once_and_spoils_only_its_own_days(start, topics):
    for topic, each in zip(topics.values(), events(0, 1000), strict=True):
        topic.append(each)
    topic = topics["outcomes"]
    log, topic.logs["partition 0"] = topic.logs["partition 0"], topic.logs["partition 0"][:500]
    with start(settle="1h") as process:
        process.feed.read(NOW)  # five days are read ahead, and the gap comes to light behind them
        topic.logs["partition 0"], topic.first["partition 0"] = log, 600
        process.feed.streams["outcomes"].read(NOW, 10**6, NOW)
        process.step()
        process.save()
    topic.first["partition 0"] = 0
    with start(settle="1h") as process:
        topic.logs["partition 0"] = log[:500]
        process.feed.read(NOW)
        topic.logs["partition 0"], topic.first["partition 0"] = log, 600
        state = process.drain().monitor.state
        assert state.events["lost"] == 100
        ((first, last),) = state.history.incomplete
        assert START + 5 * DAY - 2 * HOUR < first < START + 5 * DAY
        assert last == START + 6 * DAY


def test_old_files_do_not_hold_the_clock_as_if_they_were_still_written(tmp_path):
    predictions, outcomes = events(0, 500)
    for name, records in {"p1": predictions[:100], "p2": predictions[100:], "o": outcomes}.items():
        os.utime(write_lines(tmp_path / f"{name}.jsonl", records), (time.time() - 3600,) * 2)
    config = monitor_config(
        tmp_path, task="regression", predictions={"files": "p?.jsonl"}, outcomes={"files": "o.jsonl"}
    )

    def open_files(stream, source, cursors, start):
        return Files(source, cursors, follow=True)

    loop = MonitorLoop("", Monitor(config, tmp_path), FeedState(), open_files, wall_clock())
    while not loop.drained:
        loop.step(wall_clock())
    loop.close()
    assert clocks(loop)["predictions"] > START + 4 * DAY
