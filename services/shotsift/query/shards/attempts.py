"""Starts a request again if a file was replaced, a source moved, or a shard does not answer."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import closing
from functools import partial
from typing import TypeVar

from shotsift.core.errors import NotFoundError, ShardUnavailableError, ShotsiftError
from shotsift.core.memory import memory_scope
from shotsift.core.sharding import HOME_SHARD
from shotsift.index.moves import MovedError, check_stamps
from shotsift.index.snapshot import Snapshot
from shotsift.query.shards.fan_out import FanOut, UnreadFileError
from shotsift.query.shards.opened import OpenShards, ShardLooks
from shotsift.query.shards.routes import Routes, ShardGroup
from shotsift.query.shards.steps import ServedShard
from shotsift.v1.shards_pb2 import ShardAnswer, ShardStep

T = TypeVar("T")


def across_shards(
    home: ServedShard, routes: Routes | None, step: ShardStep.Open, run: Callable[[OpenShards], T]
) -> T:
    """Without `routes`, it takes `home` for the whole index. It fails if no shard answers."""
    ways = routes or Routes(lambda shards, _: [ShardGroup(tuple(shards))], lambda _: home)
    missing: set[int] = set()
    failure: ShardUnavailableError | None = None

    def attempt(snapshot: Snapshot) -> T:
        step.shards = snapshot.shards if routes else 0
        count = step.shards or 1
        wanted = [shard for shard in range(count) if shard not in missing]
        with memory_scope(), _fan_out(ways, wanted, count, {HOME_SHARD: snapshot}) as fan_out:
            looks = ShardLooks(partial(_ask_one, ways, count))
            shards = OpenShards(fan_out, snapshot, step, looks)
            if count > 1:
                check_stamps(shards.stamps, stamps, ways.stamps)
            return run(shards)

    doubted: set[str] = set()
    while True:
        stamps = ways.stamps.copy()
        try:
            return home.index.read(attempt)
        except MovedError:
            continue
        except UnreadFileError as error:
            if error.name in doubted:
                raise ShotsiftError(str(error)) from error
            doubted.add(error.name)
        except ShardUnavailableError as error:
            missing.update(error.shards)
            failure = ShardUnavailableError(missing, error.args[1])
            if len(missing) >= step.shards:
                raise failure from error
        except NotFoundError as error:
            if failure:  # The example may be in a missing shard.
                raise failure from error
            raise


def _fan_out(
    routes: Routes, shards: Iterable[int], count: int, snapshots: Mapping[int, Snapshot]
) -> closing[FanOut]:
    return closing(FanOut(routes.groups(shards, count), routes.shard_of, snapshots))


def _ask_one(routes: Routes, count: int, step: ShardStep) -> ShardAnswer:
    with _fan_out(routes, [step.shard], count, {}) as fan_out:
        return fan_out.ask([step])[step.shard]
