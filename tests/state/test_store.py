import random
import shutil
import sqlite3
from contextlib import closing
from unittest.mock import patch

import pyarrow as pa
import pytest

from scorewatch.config.root import monitor_folder
from scorewatch.errors import UserError
from scorewatch.state.checkpoint import FORMAT
from scorewatch.state.directory import back_up
from scorewatch.state.local import DATABASE, LocalBackend
from scorewatch.state.requests import reference_requests
from scorewatch.state.storage import Storage
from scorewatch.time import DAY
from scorewatch.windows.history import Period
from scorewatch.windows.panes import WHOLE
from tests.driving import values
from tests.faults.live import events
from tests.simulation.process import START, Process, new_topics, topic_config


class Model:
    def __init__(self, state_dir):
        self.state_dir, self.folder, self.topics = state_dir, monitor_folder(state_dir, "model"), new_topics()

    def send(self, first, last, error=1):
        for topic, each in zip(self.topics.values(), events(first, last, error), strict=True):
            topic.append(each)

    def open(self, folder=None, **settings):
        config = topic_config(self.state_dir, **{"task": "regression", "windows": ["2d"]} | settings)
        return Process(folder or self.folder, config, self.topics)

    def run(self, folder=None, **settings):
        with self.open(folder, **settings) as process:
            return process.drain().save().summary()

    @property
    def files(self):
        return {path.name: path.read_bytes() for path in self.folder.iterdir()}


@pytest.fixture
def model(tmp_path):
    model = Model(tmp_path / "state")
    model.send(0, 300)
    model.run()
    return model


def test_a_fault_of_the_program_in_a_save_is_not_called_damage(model):
    with model.open() as process, patch("scorewatch.state.local.pack", side_effect=ValueError("a fault")):
        with pytest.raises(ValueError, match="a fault"):
            process.save()
        assert process.summary()["events"]["joined"] == 300


def test_a_request_that_cannot_be_read_is_dropped(tmp_path):
    (tmp_path / "reference.request").touch()
    assert reference_requests(Storage(pa.fs.LocalFileSystem(), str(tmp_path))).waiting() == []
    assert not any(tmp_path.iterdir())


def test_a_sum_that_older_panes_lack_is_absent_from_every_period_that_holds_one(model):
    """They are too old for the ledger to supply it."""
    model.send(300, 1000)
    with model.open() as process:
        process.drain().monitor.shrink_ledger(0, "disk")
        process.save()
    model.send(1000, 1300)
    with model.open(quantile=0.5) as process:
        history, metric = process.drain().save().monitor.history, process.monitor.config.catalogue["quantile_loss"]
        assert metric.of(history.read(WHOLE, Period(START + 10 * DAY, START + 13 * DAY))).value == 0.5
        whole = values(process.summary())
    assert (whole["mae"], whole.get("quantile_loss")) == (1, None)


def test_state_from_a_newer_release_is_refused_untouched(model):
    with closing(sqlite3.connect(model.folder / DATABASE)) as database:
        database.execute(f"PRAGMA user_version = {FORMAT + 1}")
    before = model.files
    with pytest.raises(UserError, match="from a newer scorewatch"):
        model.open()
    assert model.files == before


@pytest.mark.parametrize("pattern", [DATABASE, "*.arrow"])
@pytest.mark.parametrize("keep", [None, 0, 0.5])
def test_a_missing_or_cut_file_is_refused_and_the_rest_left_alone(model, pattern, keep):
    path = next(model.folder.glob(pattern))
    if keep is None:
        path.unlink()
    else:
        path.write_bytes(path.read_bytes()[: int(keep * path.stat().st_size)])
    before = model.files
    with pytest.raises(UserError, match=r"is damaged.*backup"):
        model.open()
    assert model.files == before


def test_a_flipped_bit_is_refused_or_harmless(model, tmp_path):
    rng, refused = random.Random(1), 0
    model.send(300, 350)
    expected = model.run(shutil.copytree(model.folder, tmp_path / "whole"))
    ledger = sorted(model.folder.glob("*.arrow"), key=lambda path: path.stat().st_size)
    for trial, original in enumerate([model.folder / DATABASE] * 150 + ledger * 3):
        folder, data = shutil.copytree(model.folder, tmp_path / str(trial)), bytearray(original.read_bytes())
        data[rng.choice([index for index, byte in enumerate(data) if byte])] ^= 1 << rng.randrange(8)
        (folder / original.name).write_bytes(data)
        try:
            assert model.run(folder) == expected
        except UserError:
            refused += 1
    assert refused > 100


def test_damage_to_the_time_of_a_pane_is_refused(model):
    database, day, other = model.folder / DATABASE, START.to_bytes(8), (START - DAY).to_bytes(8)
    database.write_bytes(database.read_bytes().replace(day, other, 1))
    with pytest.raises(UserError, match="is damaged"):
        model.open()


def test_a_full_database_keeps_the_last_checkpoint(model):
    model.send(300, 3000)
    with model.open() as process:
        process.loop.store.backend._db.execute("PRAGMA max_page_count = 1")  # no more than it has
        with pytest.raises(UserError, match=r"disk is full.*last checkpoint is intact"):
            process.drain().save()
        assert process.summary()["events"]["joined"] == 300
    events = model.run()["events"]
    assert (events["joined"], events["duplicates"]) == (3000, 0)


def test_a_backup_is_whole_although_checkpoints_replace_its_files_meanwhile(model, tmp_path, monkeypatch):
    read, pending = LocalBackend.checkpoint, [(1500, 3000), (300, 1500)]
    with model.open() as process:

        def overtaken(store, *config):
            checkpoint = read(store, *config)
            if pending:
                model.send(*pending.pop())
                process.drain().save()
            return checkpoint

        monkeypatch.setattr(LocalBackend, "checkpoint", overtaken)
        assert back_up(model.state_dir, tmp_path / "copy") == ["model"]
    assert not pending
    model.send(3000, 3100)
    copy, original = model.run(monitor_folder(tmp_path / "copy", "model")), model.run()
    assert (copy["events"], copy["results"]) == (original["events"], original["results"])


@pytest.mark.parametrize("change", [{"task": "binary"}, {"distinct_by": ["region"]}])
def test_a_change_of_meaning_is_refused(model, change):
    with pytest.raises(UserError, match=rf"monitors\.model\.{next(iter(change))} was .* would not add up"):
        model.open(**change)
    assert model.run()["events"]["joined"] == 300


def test_an_added_segment_and_window_keep_history_and_take_corrections(model):
    model.send(300, 400)
    model.topics["outcomes"].append([events(299, 300)[1][0] | {"actual": 701}])
    document = model.run(segments=["region"], windows=["1h", "1d", "2d"])
    assert (values(document)["samples"], values(document)["mae"]) == (400, 2)
    assert (values(document, segment_value="s")["samples"], values(document, segment_value="s")["mae"]) == (50, 1)


def test_a_longer_window_reaches_days_that_had_left_memory(model):
    model.send(300, 6000)
    model.run(settle="1h")
    with model.open(settle="1h", windows=["50d"]) as process:
        history = process.monitor.history
        assert history.read(WHOLE, history.bounds("settled", 50 * DAY, False, history.state.settled)).samples == 5000


def test_days_past_the_history_are_deleted(model):
    model.send(300, 9000)
    assert values(model.run(history="40d", default_rules=False))["samples"] == 4100
