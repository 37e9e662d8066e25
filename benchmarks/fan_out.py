"""The fixed costs of a concept search over 128 shards, with real Redis and gRPC.

The shards are so small that their shots cost next to nothing. One process leads, and has no shard.
Another serves them all, over a connection for each replica that it stands for. The first run builds
the index.
"""

import itertools
import multiprocessing
import statistics
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from multiprocessing.connection import Connection

import synthetic
from mosaics import CONCEPTS, Mosaics, caption_words, real_arguments, real_indexes
from sharding import SEARCHES, Redis, cpu_milliseconds, shots_of

from shotsift.api import grpc_server
from shotsift.api.shards.addresses import ReplicaName
from shotsift.api.shards.service import ShardedService
from shotsift.app import engines
from shotsift.app.querying import open_query_service
from shotsift.app.replica import Replica
from shotsift.app.spreading import spread
from shotsift.app.storage import open_shards
from shotsift.cli.service import listening
from shotsift.config.settings import Settings
from shotsift.core.sharding import MOST_SHARDS, shard_of
from shotsift.runtime.lifecycle import Lifecycle

REPLICAS = 1, 8, 16, 32
ROUNDS = 2


@dataclass(frozen=True)
class StandIn(ReplicaName):
    number: int


def build(settings: Settings, mosaics: Mosaics, words: list[str]) -> None:
    spread(settings, MOST_SHARDS)
    with open_shards(settings) as shards:
        for shard, index in enumerate(shards):
            names = (f"channel {number}" for number in itertools.count())
            own = next(name for name in names if shard_of(name, "", MOST_SHARDS) == shard)
            options = {"layers": {"scores", "text"}, "channels": [own], "segment_sources": 1}
            mosaics.fill(index, 2 * synthetic.SOURCE_SHOTS, words, seed=shard, **options)


@contextmanager
def replica(settings: Settings) -> Iterator[tuple[ShardedService, str]]:
    engines._COMPILE_FROM_SHOTS[True] = 0  # As for a shard of real size.
    where, lifecycle = listening(settings), Lifecycle()
    own = Replica(replace(settings, kafka="unused"), where, lifecycle)
    with (
        open_query_service(settings, dict, own.route) as service,
        grpc_server.serving(service, where, 0, lifecycle, own.calls()) as address,
    ):
        yield service, address


def serve(settings: Settings, leader: Connection) -> None:
    with replica(settings) as (service, address):
        leader.send((address, service.routing.key))
        leader.recv()


def measure(settings: Settings) -> None:
    spawn = multiprocessing.get_context("spawn")
    here, there = spawn.Pipe()
    (server := spawn.Process(target=serve, args=(settings, there), daemon=True)).start()
    requests, rows = SEARCHES["concepts"][:6], {count: [] for count in REPLICAS}
    with replica(settings) as (service, _):
        name = here.recv()
        # In turn, as the machine's speed may drift.
        for _, count in itertools.product(range(ROUNDS), REPLICAS):
            service.routing.assign({n: StandIn(*name, n % count) for n in range(MOST_SHARDS)})
            for request in requests[: 1 if rows[1] else None]:
                service.Search(request)
            for request in requests:
                before = time.process_time() * 1000, cpu_milliseconds(server.pid)
                assert not service.Search(request).missing_shards
                after = time.process_time() * 1000, cpu_milliseconds(server.pid)
                rows[count].append([end - start for start, end in zip(before, after, strict=True)])
    here.send(None)
    server.join()
    print("CPU ms for 100 hits: at the leader; at each replica; for each shard there")
    leads = []
    for count, own in rows.items():
        leader, served = map(statistics.median, zip(*own, strict=True))
        leads.append(leader)
        print(f"  {count} replicas: {leader:.1f}; {served / count:.1f}; {served / MOST_SHARDS:.2f}")
    slope, fixed = statistics.linear_regression(REPLICAS, leads)
    print(f"The leader takes {fixed:.1f} ms, and {slope:.2f} ms for each replica")


def main() -> None:
    arguments = real_arguments(__doc__).parse_args()
    work = arguments.work.resolve() / "fan-out"
    with Redis(work / "redis") as redis:
        time.sleep(1)  # It takes connections while it loads.
        settings = Settings(data=work / "data", redis=redis.url)
        if not all(shots_of(settings)):
            mosaics = Mosaics(real_indexes(arguments), CONCEPTS)
            build(settings, mosaics, caption_words(arguments.data))
        measure(settings)


if __name__ == "__main__":
    main()
