"""A model's events over some days, and the disorder in which they reach their partitions."""

from typing import NamedTuple

from scorewatch.time import DAY, HOUR, SECOND, instant_text
from tests.simulation.process import START

TASKS = ("binary", "regression", "multiclass", "ranking")
CLASSES, ITEMS = ["bus", "car", "tram", "van"], list("abcdefg")
ANCIENT, IMPOSSIBLE = 400 * DAY, START + 9000 * DAY


ORDERS = {
    "nearly in order": lambda delivery, rng: 0,
    "shuffled": lambda delivery, rng: rng.random(),
    "newest day first": lambda delivery, rng: -(delivery.at // DAY),
    "outcomes first": lambda delivery, rng: delivery.stream,
    "predictions first": lambda delivery, rng: delivery.stream == "outcomes",
}


class Delivery(NamedTuple):
    at: int  # in event time
    stream: str
    partition: int
    event: dict | bytes  # with `ts` in microseconds; bytes are garbage

    @property
    def record(self):
        if isinstance(self.event, bytes) or self.event["ts"] is None:
            return self.event
        return self.event | {"ts": instant_text(self.event["ts"])}


class Workload:
    def __init__(self, rng, task, size, order="nearly in order", keyed=False):
        """With `keyed`, an id's predictions all go to one partition."""
        self.order, self.keyed = order, keyed
        self.untimed = 0.3 if order != "nearly in order" and rng.random() < 0.3 else 0.0
        self.rng, self.task = rng, task
        self.horizon, self.lateness = rng.choice([6, 24, 72]) * HOUR, rng.choice([0, 3, 48]) * HOUR
        self.span = rng.choice([1, 4, 9]) * DAY
        self.default = rng.choice([None, "car" if task == "multiclass" else 0])
        self.clicks = task == "ranking" and rng.random() < 0.5
        self.partitions = {"predictions": rng.randint(1, 3), "outcomes": rng.randint(1, 3)}
        self.settings = {
            "task": task,
            "horizon": f"{self.horizon // HOUR}h",
            "lateness": f"{self.lateness // HOUR}h",
            "default_label": self.default,
            "segments": ["region"],
            "windows": rng.choice([["2d"], ["2d"], ["1d", "3d"], ["1h", "2d"]]),
            "default_rules": rng.random() < 0.1,
            "outcomes": {"withdraw": {"op": "delete"}},
        }
        events = [event for number in range(size) for event in self._story(number)]
        deliveries = sorted(self._stalled(self._with_strays(self._delivered(events))), key=lambda d: d.at)
        self.deliveries = sorted(deliveries, key=lambda delivery: ORDERS[order](delivery, rng))

    def _between(self, low, high):
        return self.rng.randint(int(low) // SECOND, int(high) // SECOND) * SECOND

    def _story(self, number):
        """All that happens to one id, under any of its spellings."""
        rng, made = self.rng, START + self._between(0, self.span)
        spellings = [number, str(number), float(number)]
        for version in rng.choice([["v1"], ["v1"], ["v2"], ["v1", "v2"], []]):
            common = {"id": rng.choice(spellings), "ts": made, "version": version, "region": rng.choice("nes")}
            yield "predictions", common | {"censored": rng.random() < 0.1} | self._output()
        if self.untimed and rng.random() < self.untimed:
            yield "outcomes", {"id": rng.choice(spellings), "ts": None} | self._label()
            return
        delay = 0
        for _ in range(rng.choice([0, 1, 1, 1, 2, 4])):
            # A tie with the last, the very edge of the horizon, or anything from before the prediction to too late.
            anywhere = self._between(-0.3 * self.horizon, 1.3 * self.horizon)
            tie = anywhere if self.task == "ranking" and not self.clicks else delay  # judgements have no "larger"
            delay = rng.choice([tie, anywhere, anywhere, anywhere]) if delay else rng.choice([anywhere, self.horizon])
            label = {"op": "delete"} if rng.random() < 0.05 else self._label()
            yield "outcomes", {"id": rng.choice(spellings), "ts": made + delay} | label

    def _output(self):
        rng = self.rng
        if self.task == "binary":
            return {"score": rng.randint(1, 49) / 50}
        if self.task == "regression":
            return {"prediction": rng.gauss(10, 3)}
        if self.task == "ranking":
            return {"items": rng.sample(ITEMS, rng.randint(1, 5))}
        weights = rng.sample(range(1, 20), len(CLASSES))
        return {"probabilities": {name: w / sum(weights) for name, w in zip(CLASSES, weights, strict=True)}}

    def _label(self):
        rng = self.rng
        if self.task == "ranking" and self.clicks:
            return {"item": rng.choice(ITEMS[:4]), "grade": rng.randint(1, 3)}
        if self.task == "ranking":
            return {"relevance": {item: rng.randint(1, 3) for item in rng.sample(ITEMS, rng.randint(1, 3))}}
        if self.task == "regression":
            return {"actual": 1e12 if rng.random() < 0.02 else round(rng.gauss(10, 3), 1)}
        return {"label": rng.choice(CLASSES if self.task == "multiclass" else [0, 1])}

    def _delivered(self, events):
        """Each is sent at least once, within `lateness`. The last partition may fall idle, or start late."""
        rng, turn, idle_after = self.rng, START + self._between(0, self.span), self.rng.choice([True, False, None])
        lanes = {(stream, number): [] for stream, count in self.partitions.items() for number in range(count)}
        for stream, event in events:
            for _ in range(rng.choice([1, 1, 1, 1, 2, 3])):
                at = (event["ts"] or START + self._between(0, self.span)) + rng.choice(
                    [0, self.lateness, self._between(0, self.lateness)]
                )
                partition = rng.randrange(max(self.partitions[stream] - (idle_after == (at > turn)), 1))
                if self.keyed and stream == "predictions":
                    partition = int(float(event["id"])) % self.partitions[stream]
                lanes[stream, partition].append(Delivery(at, stream, partition, event))
        return [sorted(lane, key=lambda delivery: delivery.at) for lane in lanes.values()]

    def _with_strays(self, lanes):
        rng = self.rng
        for number, lane in enumerate(lanes):
            if len(lane) < 8:
                continue
            index, stream = rng.randrange(5, len(lane)), lane[0].stream
            stray = {"id": f"stray {number}", "version": "v1", "region": "n"}
            stray |= self._output() if stream == "predictions" else self._label()
            kinds = [b'{"id": 1, "ts"', stray | {"ts": IMPOSSIBLE}, stray | {"ts": START + 300 * DAY}]
            times = [delivery.event["ts"] for delivery in lane]
            # Nothing is late until there is a clock, which the first day's batch gives.
            if (
                self.order == "nearly in order"
                and not self.keyed
                and stream == "predictions"
                and min(times[index - 4 : index]) > max(times[:3]) + DAY
            ):
                kinds.append(stray | {"ts": ANCIENT})
            lane.insert(index, lane[index - 1]._replace(event=rng.choice(kinds)))
        return [delivery for lane in lanes for delivery in lane]

    def _stalled(self, deliveries):
        """The label feed may stop for days, and then send what it held back."""
        start = START + self._between(0, self.span)
        end = start + self.rng.choice([0, 2, 12]) * DAY
        in_order = sorted(deliveries, key=lambda delivery: delivery.at)
        return [d._replace(at=end) if d.stream == "outcomes" and start <= d.at < end else d for d in in_order]
