"""The product's cluster members on topics in memory, with a group that a test rebalances and a clock that it moves."""

from contextlib import ExitStack
from types import SimpleNamespace
from unittest.mock import patch

from scorewatch.config.loading import parse
from scorewatch.runtime.cluster.group import Term
from scorewatch.runtime.cluster.member import Member
from scorewatch.sources.kafka.directory import Topic as Described
from scorewatch.time import SECOND
from tests.simulation.partitions import Topic, TopicSource
from tests.simulation.process import NOW


class Coordinator:
    """As Kafka does, it checks a commit against the generation alone."""

    def __init__(self):
        self.generation, self.assigned, self.commits = 0, {}, {}

    def assign(self, **partitions):
        self.generation += 1
        self.assigned = partitions


class Group:
    def __init__(self, coordinator, member):
        self._coordinator, self._member = coordinator, member

    @property
    def term(self):
        partitions = self._coordinator.assigned.get(self._member)
        return None if partitions is None else Term(self._coordinator.generation, self._member, frozenset(partitions))

    def must_join_anew(self, partitions):
        return False

    def checkpoints(self):
        return dict(self._coordinator.commits)

    def commit(self, term, shard, offset, manifest):
        if term.generation == self._coordinator.generation:
            self._coordinator.commits[shard] = manifest
        return term.generation == self._coordinator.generation

    def close(self):
        pass


class Cluster(ExitStack):
    """It stands in for the agents' sources too."""

    registry = None

    def __init__(self, folder, settings, predictions=2, outcomes=1, rng=None, storage=None):
        super().__init__()
        self.folder, self.settings, self.rng, self.storage = folder, settings, rng, storage or folder / "shared"
        self.topics = {"predictions": Topic(predictions, "predictions"), "outcomes": Topic(outcomes, "outcomes")}
        self.coordinator, self.members, self.now, self.directory = Coordinator(), {}, NOW, self
        clock = SimpleNamespace(monotonic=lambda: self.now / SECOND, thread_time=lambda: 0.0)
        for module in ("runtime.cluster.member", "runtime.pace", "runtime.publisher", "state.shared"):
            self.enter_context(patch(f"scorewatch.{module}.time", clock))
        self.enter_context(patch("scorewatch.runtime.cluster.member.wall_clock", lambda: self.now))

    def topic(self, name):
        return Described(name, {n: (0, len(log)) for n, log in enumerate(self.topics[name].logs.values())}, 0)

    def open(self, stream, cursors, start, only=None):
        return TopicSource(self.topics[stream.topic], cursors, self.rng, only)

    def config(self, member="a"):
        streams = {stream: {"topic": stream} | self.settings.get(stream, {}) for stream in self.topics}
        document = {
            "kafka": {"bootstrap_servers": "127.0.0.1:9092"},  # never connected to
            "state_dir": member,
            "cluster": {"group": "agents", "storage": str(self.storage)},
            "monitors": {"model": self.settings | streams},
        }
        return parse(document, self.folder)

    def start(self, name):
        """One that was running loses all that it had not saved."""
        self.members[name] = Member("model", self.config(name), self, lambda: Group(self.coordinator, name))
        return self.members[name]

    def step(self, seconds=10):
        self.now += seconds * SECOND
        for member in list(self.members.values()):
            member.step()

    def settle(self):
        """Until every record is read, saved and judged. What a member shows trails the shards by some steps."""
        calm_steps = 0
        for _ in range(1000):
            self.step(40)
            healths = [member.snapshot.health for member in self.members.values()]
            done = all(each.caught_up and not any(each.lag.values()) and not each.stale_days for each in healths)
            calm_steps = calm_steps + 1 if done else 0
            if calm_steps > 3:
                return self
        raise AssertionError(f"the cluster has stopped moving: {healths}")
