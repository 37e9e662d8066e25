"""What `shotsift spread` costs, and what shards cost an indexer, with a real Redis.

The archive is that of growth_archive.py, whose shots are tiny, so the first table shows the cost
of sources and not that of copying bytes. The second has shots of 4,098 scores.
"""

import argparse
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import growth_archive as archive
import numpy as np
import redis

sys.path.append(str(Path(__file__).parents[1] / "deploy" / "local"))
from scores import bank, registration, scored
from servers import Redis

from shotsift.app.spreading import spread
from shotsift.app.stages import MAX_BATCH_SHOTS
from shotsift.app.storage import open_shards
from shotsift.config.settings import Settings
from shotsift.core.limits import DEFAULT_SEGMENT_SHOTS
from shotsift.core.sharding import shard_of_source
from shotsift.indexer.sharded import ShardedIndexer
from shotsift.v1.pipeline_pb2 import ShotScores

SHARDS, CHANNELS, SHOTS, CONCEPTS = 8, 256, 8192, 4098
BANK = bank("all", *map(str, range(CONCEPTS)))


def measure_spread(settings: Settings) -> None:
    with redis.Redis.from_url(settings.redis) as client:
        client.slowlog_reset()
        wall, cpu = time.perf_counter(), time.process_time()
        spread(settings, SHARDS)
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        stall = max((entry["duration"] for entry in client.slowlog_get(128)), default=0) / 1000
    with open_shards(settings) as shards:
        sizes = [len(snapshot.sources) for snapshot in shards.snapshots()]
    print(f"| Spreading {sum(sizes):,} sources over {SHARDS} shards | |\n|---|---|")
    print(f"| CPU time | {cpu:.1f} s |\n| Wall time | {wall:.1f} s |")
    print(f"| Longest Redis command, if over 10 ms | {stall:.0f} ms |")
    print(f"| Sources a shard | {min(sizes):,} to {max(sizes):,} |\n")


def storing_micros(settings: Settings, count: int, *, is_live: bool) -> float:
    """Each shard has an indexer of its own, and they take turns. Gives CPU time a shot."""
    spread(settings, count)
    random, waiting = np.random.default_rng(0), defaultdict(list)
    for at in range(SHOTS):
        number, name = at // CHANNELS + 1, f"channel {at % CHANNELS}"
        place = {"address": "udp://feed", "locations": []} if is_live else {"fingerprint": name}
        message = scored(
            number, (BANK, random.random(CONCEPTS)), source=name, channel=name, **place
        )
        waiting[shard_of_source(message.source, count)].append(message)
    with ExitStack() as stack:
        indexers = [
            ShardedIndexer(stack.enter_context(open_shards(settings)), DEFAULT_SEGMENT_SHOTS)
            for _ in range(count)
        ]
        indexers[0].store([ShotScores(registration=registration(BANK))])
        started = time.process_time()
        for start in range(0, SHOTS, MAX_BATCH_SHOTS):
            for shard, messages in waiting.items():
                if batch := messages[start : start + MAX_BATCH_SHOTS]:
                    indexers[shard].route(batch)  # As its consumer does.
                    indexers[shard].store(batch)
        return (time.process_time() - started) / SHOTS * 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, help="the archive is kept here between runs")
    parser.add_argument("--sources", type=int, default=100_000)
    arguments = parser.parse_args()
    archive.build(built := arguments.work.absolute() / str(arguments.sources), arguments.sources)
    with tempfile.TemporaryDirectory(dir=built.parent) as folder, Redis(Path(folder)) as server:
        measure_spread(settings := archive.copied(built, Path(folder) / "data", server.url))
        print(f"| Indexers' CPU time a shot | 1 shard | {SHARDS} shards |\n|---|---|---|")
        for kind in "live", "files":
            figures = (
                storing_micros(replace(settings, namespace=f"{kind}{n}"), n, is_live=kind == "live")
                for n in (1, SHARDS)
            )
            print(f"| {kind.capitalize()} | {' | '.join(f'{each:.0f} µs' for each in figures)} |")


if __name__ == "__main__":
    main()
