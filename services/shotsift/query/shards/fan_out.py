"""Sends a search's steps to the shards, wherever they are, and gathers their answers."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from queue import SimpleQueue
from typing import Any

from shotsift.core.errors import ShardUnavailableError, ShotsiftError
from shotsift.index.snapshot import Snapshot
from shotsift.query.plan.messages import write_plan
from shotsift.query.plan.plan import Plan
from shotsift.query.shards.routes import Peer, ShardGroup
from shotsift.query.shards.serving import LocalSteps, ShardOf
from shotsift.v1.query_pb2 import SearchRequest
from shotsift.v1.shards_pb2 import ShardAnswer, ShardRequest, ShardResponse, ShardStep


class UnreadFileError(ShotsiftError):
    """Start again: a shard met a file that was gone or damaged, and has seen to it."""

    def __init__(self, name: str, cause: str) -> None:
        super().__init__(cause)
        self.name = name


class _Stream:
    def __init__(self, peer: Peer, shards: Sequence[int]) -> None:
        self.shards, self._peer = shards, peer
        self._requests = SimpleQueue[ShardRequest | None]()
        self._responses: Any = None

    def send(self, request: ShardRequest) -> None:
        self._requests.put(request)
        if self._responses is None:
            self._responses = self._peer.exchange(self.shards, iter(self._requests.get, None))

    def receive(self) -> ShardResponse:
        response: ShardResponse | None = next(self._responses, None)
        if response is None:
            raise ShardUnavailableError(self.shards, "its replica hung up")
        return response

    def close(self) -> None:
        self._requests.put(None)
        if self._responses is not None:
            self._responses.close()


class FanOut:
    """It serves one request."""

    def __init__(
        self, groups: Sequence[ShardGroup], shard_of: ShardOf, snapshots: Mapping[int, Snapshot]
    ) -> None:
        """A shard of this process uses its snapshot in `snapshots`, if it has one there."""
        self.shards = sorted(shard for group in groups for shard in group.shards)
        self._local = LocalSteps(shard_of, snapshots)
        self._own = [shard for group in groups if not group.peer for shard in group.shards]
        self._streams = [_Stream(group.peer, group.shards) for group in groups if group.peer]

    def ask(
        self,
        steps: Iterable[ShardStep],
        search: SearchRequest | None = None,
        plan: Plan | None = None,
    ) -> dict[int, ShardAnswer]:
        """Gives the answers by shard, in order. Other replicas work while this one does.

        Raises UnreadFileError, or ShardUnavailableError with all the shards that did not answer.
        """
        by_shard = {step.shard: step for step in steps}
        written = write_plan(plan) if plan and self._streams else None
        failures: list[ShardUnavailableError] = []
        sent, answers = dict[_Stream, ShardRequest](), dict[int, ShardAnswer]()

        def steps_for(shards: Iterable[int]) -> list[ShardStep]:
            return [by_shard[shard] for shard in shards if shard in by_shard]

        def keep(request: ShardRequest, response: ShardResponse) -> None:
            if response.unread_file:
                raise UnreadFileError(response.unread_file, response.unread_cause)
            answers.update(zip((s.shard for s in request.steps), response.answers, strict=True))

        for stream in self._streams:
            if some := steps_for(stream.shards):
                with _noting(failures, stream):
                    stream.send(request := ShardRequest(steps=some, search=search, plan=written))
                    sent[stream] = request
        request = ShardRequest(steps=steps_for(self._own), search=search)
        keep(request, self._local.answer(request, plan))
        for stream, request in sent.items():
            with _noting(failures, stream):
                keep(request, stream.receive())
        if failures:
            lost = (shard for failure in failures for shard in failure.shards)
            raise ShardUnavailableError(lost, failures[0].args[1])
        return dict(sorted(answers.items()))

    def close(self) -> None:
        self._local.close()
        for stream in self._streams:
            stream.close()


@contextmanager
def _noting(failures: list[ShardUnavailableError], stream: _Stream) -> Iterator[None]:
    """Goes on after a failure, so that several frozen replicas cost one wait."""
    try:
        yield
    except ShardUnavailableError as error:
        failures.append(ShardUnavailableError(stream.shards, error.args[1]))
