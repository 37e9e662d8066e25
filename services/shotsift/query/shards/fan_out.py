"""Sends a search's steps to the shards, wherever they are, and gathers their answers."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from shotsift.core.errors import ShardUnavailableError, ShotsiftError
from shotsift.index.snapshot import Snapshot
from shotsift.query.plan.messages import write_plan
from shotsift.query.plan.plan import Plan
from shotsift.query.shards.routes import Peer, ShardGroup, Stream
from shotsift.query.shards.serving import LocalSteps, ShardOf
from shotsift.v1.query_pb2 import SearchRequest
from shotsift.v1.shards_pb2 import ShardAnswer, ShardRequest, ShardResponse, ShardStep


class UnreadFileError(ShotsiftError):
    """Start again: a shard met a file that was gone or damaged, and has seen to it."""

    def __init__(self, name: str, cause: str) -> None:
        super().__init__(cause)
        self.name = name


class FanOut:
    """It serves one request."""

    def __init__(
        self, groups: Sequence[ShardGroup], shard_of: ShardOf, snapshots: Mapping[int, Snapshot]
    ) -> None:
        """A shard of this process uses its snapshot in `snapshots`, if it has one there."""
        self.shards = sorted(shard for group in groups for shard in group.shards)
        self._local = LocalSteps(shard_of, snapshots)
        self._own = [shard for group in groups if not group.peer for shard in group.shards]
        self._others = [(group.peer, group.shards) for group in groups if group.peer]
        self._streams: dict[Peer, Stream] = {}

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
        written = write_plan(plan) if plan and self._others else None
        failures: list[ShardUnavailableError] = []
        sent, answers = (
            list[tuple[Stream, tuple[int, ...], ShardRequest]](),
            dict[int, ShardAnswer](),
        )

        def steps_for(shards: Iterable[int]) -> list[ShardStep]:
            return [by_shard[shard] for shard in shards if shard in by_shard]

        def keep(request: ShardRequest, response: ShardResponse) -> None:
            if response.unread_file:
                raise UnreadFileError(response.unread_file, response.unread_cause)
            answers.update(zip((s.shard for s in request.steps), response.answers, strict=True))

        for peer, shards in self._others:
            if some := steps_for(shards):
                with _noting(failures, shards):
                    if peer not in self._streams:
                        self._streams[peer] = peer.exchange(shards)
                    request = ShardRequest(steps=some, search=search, plan=written)
                    self._streams[peer].send(request)
                    sent.append((self._streams[peer], shards, request))
        request = ShardRequest(steps=steps_for(self._own), search=search)
        keep(request, self._local.answer(request, plan))
        for stream, shards, request in sent:
            with _noting(failures, shards):
                if (response := stream.receive()) is None:
                    raise ShardUnavailableError(shards, "its replica hung up")
                keep(request, response)
        if failures:
            lost = (shard for failure in failures for shard in failure.shards)
            raise ShardUnavailableError(lost, failures[0].args[1])
        return dict(sorted(answers.items()))

    def close(self) -> None:
        self._local.close()
        for stream in self._streams.values():
            stream.close()


@contextmanager
def _noting(failures: list[ShardUnavailableError], shards: Sequence[int]) -> Iterator[None]:
    """Goes on after a failure, so that several frozen replicas cost one wait."""
    try:
        yield
    except ShardUnavailableError as error:
        failures.append(ShardUnavailableError(shards, error.args[1]))
