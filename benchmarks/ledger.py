"""A very large ledger: memory, disk, rate, the longest stall and the time to restart."""

import gc
import shutil
import threading
import time
from pathlib import Path

import numpy as np

from scorewatch.config.loading import parse
from scorewatch.runtime.runner import Runner
from scorewatch.runtime.sources import Sources
from scorewatch.sources.packed import Packed
from scorewatch.sources.source import Chunk, Poll
from scorewatch.time import DAY, parse_instant
from tests.driving import stored_summary

_START, _SPAN, _CHUNK = parse_instant("2026-03-02"), 30 * DAY, 28_000
_HEAD = b'{"id":"00000000-0000-4000-8000-000000000000","ts":"2026-03-02T00:00:00.000Z",'
_LINES = {
    "predictions": _HEAD + b'"version":"v12","score":0.000000,"region":"region-0","device":"android"}\n',
    "outcomes": _HEAD + b'"label":0}\n',
}


class _Lines:
    """Lines like those of the reference job, made on the fly. The time that this takes is left out."""

    seconds = 0.0

    def __init__(self, stream, size, count):
        self.stream, self.size, self.count, self.made = stream, size, count, 0
        self._random = np.random.default_rng(len(stream))

    def poll(self, paused):
        chunks, started = [], time.thread_time()
        if self.made < self.count and not paused:
            numbers = np.arange(self.made, min(self.made + _CHUNK, self.count))
            self.made += len(numbers)
            chunks = [Chunk(self.stream, "json", Packed.of_lines(self._lines(numbers)), str, lambda index: {}, list)]
        _Lines.seconds += time.thread_time() - started
        return Poll(chunks, {self.stream: self.count - self.made})

    def _lines(self, numbers):
        line, random = _LINES[self.stream], self._random
        text = np.tile(np.frombuffer(line, np.uint8), (len(numbers), 1))

        def write(after, values, width):
            at = line.index(after) + len(after)
            text[:, at : at + width] = 48 + values[:, None] // 10 ** np.arange(width)[::-1] % 10

        times = _START + numbers * (_SPAN // self.size)
        if self.stream == "predictions":
            write(b"8000-", numbers, 12)
            write(b'"score":0.', (random.random(len(numbers)) ** 8 * 1e6).astype(int), 6)
            write(b"region-", random.integers(8, size=len(numbers)), 1)
        else:  # for predictions from all over the ledger
            times += _SPAN
            write(b"8000-", numbers * 7_368_787 % self.size, 12)
            write(b'"label":', (random.random(len(numbers)) < 0.02).astype(int), 1)
        at = line.index(b"2026")
        text[:, at : at + 23] = (
            times.astype("datetime64[us]").astype("datetime64[ms]").astype("S23").view(np.uint8).reshape(-1, 23)
        )
        return text.tobytes()

    def close(self):
        pass


class _Sources(Sources):
    def __init__(self, config, lines):
        super().__init__(config)
        self._lines = lines

    def open(self, stream, cursors, start, only=None):
        return self._lines[stream.files[0].name]


def _anonymous_megabytes():
    return (
        next(int(line.split()[1]) for line in Path("/proc/self/status").read_text().splitlines() if "RssAnon" in line)
        / 1024
    )


def _drain(runner, events):
    """The rate, and the longest step in seconds."""
    started, made, longest = time.process_time(), _Lines.seconds, 0.0
    while True:
        before = time.monotonic()
        due = runner.step()
        longest = max(longest, time.monotonic() - before)
        if due and runner.snapshot.health.caught_up:
            runner.checkpoint()
            return events / (time.process_time() - started - (_Lines.seconds - made)), longest


def large_ledger(folder, size):
    streams = {stream: {"files": stream} for stream in _LINES}
    config = parse(
        {"monitors": {"model": {"task": "binary", "horizon": "45d", "segments": ["region"], **streams}}}, folder
    )
    lines = {"predictions": _Lines("predictions", size, size), "outcomes": _Lines("outcomes", size, 0)}
    peak, done = [0.0], threading.Event()

    def watch():
        while not done.wait(0.02):
            peak[0] = max(peak[0], _anonymous_megabytes())

    threading.Thread(target=watch, daemon=True).start()
    runner = Runner("model", config, _Sources(config, lines))
    filling, stall = _drain(runner, size)
    runner.close()
    del runner
    gc.collect()  # as the service does
    disk = sum(path.stat().st_size for path in config.state_dir.rglob("*") if path.is_file())
    started, lines["outcomes"].count = time.monotonic(), size // 20
    runner = Runner("model", config, _Sources(config, lines))
    restart = time.monotonic() - started
    labelling, later_stall = _drain(runner, size // 20)
    done.set()
    assert stored_summary(runner.stored())["events"]["joined"] == size // 20
    runner.close()
    shutil.rmtree(config.state_dir)
    print(
        f"\n{size:,} predictions waiting: {peak[0]:.0f} MB of anonymous memory at most, "
        f"{disk / size:.1f} bytes each on disk,"
    )
    print(f"{filling:,.0f} predictions and then {labelling:,.0f} outcomes per CPU second,")
    print(f"longest stall {max(stall, later_stall):.2f} s, restart {restart:.2f} s.")
