import pytest

from shotsift.core.errors import BadInputError, OutageError, ShotsiftError, StoppedError
from shotsift.runtime.lifecycle import Lifecycle
from shotsift.runtime.loop import Stage, consume
from shotsift.v1.records_pb2 import Concept


class Script:
    """A consumer that gives these batches, and a stage that writes down all that happens."""

    def __init__(self, *batches):
        self._batches = [*batches, None]
        self.events = []
        self.lifecycle = Lifecycle()
        self.lifecycle.stopping.wait = lambda seconds: self.lifecycle.stopping.is_set()

    def poll(self, limit):
        names = self._batches.pop(0)
        return names if names is None else [self._encode(name) for name in names.split()]

    @staticmethod
    def _encode(name):
        return b"\xff" if name == "garbage" else Concept(name=name).SerializeToString()

    def commit(self):
        self.events.append("commit")

    def process(self, batch):
        names = [concept.name for concept in batch]
        if "bad" in names:
            raise BadInputError("it is bad")
        if "stop" in names:
            self.lifecycle.stopping.set()
        if "outage" in names and self.events.count("retry") < 2:
            self.events.append("retry")
            raise OutageError("redis", "down")
        self.events += names

    def set_aside(self, rejects):
        self.events.append(f"aside {len(rejects)}")

    def run(self):
        consume(self, Stage("indexer", Concept, self.process, self.set_aside, 9, 3), self.lifecycle)
        return ", ".join(self.events)


@pytest.mark.parametrize(
    ("batches", "events"),
    [
        (["a b", "c"], "a, b, commit, c, commit, commit"),
        (["a bad garbage b"], "a, b, aside 2, commit, commit"),
        (["a bad", "bad", "b"], "a, b, aside 2, commit, commit"),
        (["bad", ""], "aside 1, commit, commit"),
        (["a outage"], "retry, retry, a, outage, commit, commit"),
        (["a stop", "b"], "a, stop, commit"),
    ],
    ids=["plain", "rejects", "held", "pause", "outage", "stop"],
)
def test_the_commit_follows_the_output(batches, events):
    assert Script(*batches).run() == events


@pytest.mark.parametrize("batches", [["a", "bad bad", "bad bad"], ["a", "b bad bad bad bad c"]])
def test_a_run_of_rejects_stops_the_service_and_discards_nothing(batches):
    script = Script(*batches)
    with pytest.raises(ShotsiftError, match=r"4 messages in a row.*it is bad"):
        script.run()
    assert [event for event in script.events if event[:2] in ("co", "as")] == ["commit"]


def test_a_stop_during_an_outage_commits_nothing():
    script = Script("stop outage")
    with pytest.raises(StoppedError):
        script.run()
    assert script.events == ["retry"]
    assert not script.lifecycle.is_ready()
