"""Runs a search's steps on the shards of this process."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing

from shotsift.core.deadline import check_time
from shotsift.core.errors import BadInputError
from shotsift.core.memory import memory_scope
from shotsift.index.snapshot import Snapshot
from shotsift.query.plan.messages import read_plan
from shotsift.query.plan.plan import Plan
from shotsift.query.shards.steps import ServedShard, ShardSteps
from shotsift.storage.checksums import DamagedFileError
from shotsift.v1.shards_pb2 import ShardRequest, ShardResponse

ShardOf = Callable[[int], ServedShard]


class LocalSteps:
    """It serves one request."""

    def __init__(self, shard_of: ShardOf, snapshots: Mapping[int, Snapshot]) -> None:
        """It takes its own snapshot of a shard that `snapshots` lacks."""
        self._shard_of, self._snapshots = shard_of, snapshots
        self._shards: dict[int, ShardSteps] = {}

    def answer(self, request: ShardRequest, plan: Plan | None) -> ShardResponse:
        response = ShardResponse()
        for step in request.steps:
            check_time()
            if (name := step.WhichOneof("step")) is None:
                raise BadInputError("this replica does not know that step; is it an older release?")
            if step.shard not in self._shards:
                served = self._shard_of(step.shard)
                self._shards[step.shard] = ShardSteps(served, self._snapshots.get(step.shard))
            shard = self._shards[step.shard]
            if name == "bind":
                shard.request, shard.plan = request.search, plan
            try:
                getattr(shard, name)(getattr(step, name), response.answers.add())
            except DamagedFileError as error:
                shard.served.index.recover(error, shard.snapshot)
                return ShardResponse(unread_file=error.name, unread_cause=str(error))
        return response

    def close(self) -> None:
        """Lets go of the shards' work, which an error's traceback may keep until a collection."""
        self._shards.clear()


def answer_steps(requests: Iterable[ShardRequest], shard_of: ShardOf) -> Iterator[ShardResponse]:
    """Serves another replica's search. One thread must read all that it yields."""
    with memory_scope(), closing(LocalSteps(shard_of, {})) as steps:
        for request in requests:
            yield steps.answer(request, read_plan(request.plan) if request.plan.root else None)
