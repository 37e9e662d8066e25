"""One query replica and then three on the same spread indexes, with real Kafka and Redis.

The small index has every layer, and the large one only scores and text. The difference between
them gives the cost of a shot, apart from that of a search. The first run builds them.
"""

import itertools
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from mosaics import CONCEPTS, LAYERS, Mosaics, caption_words, real_arguments, real_indexes

from shotsift.app.spreading import spread
from shotsift.app.storage import open_kafka, open_shards
from shotsift.bus.shard_group import ShardGroupMember
from shotsift.client import Client
from shotsift.client.requests import search_request
from shotsift.config.settings import Settings
from shotsift.core.errors import RetryError
from shotsift.core.sharding import shard_of
from shotsift.v1.query_pb2 import GetAirtimeRequest

sys.path.append(str(Path(__file__).parents[1] / "deploy" / "local"))
from servers import Kafka, Redis

SHARDS, CHANNELS_A_SHARD = 6, 4
# Each shard's shots, and the rest of what `Mosaics.fill` takes. Patch codes take much room.
INDEXES = {
    "small": (24_600, {"layers": LAYERS, "segment_sources": 10, "uncoded_segments": 2}),
    "large": (1_312_000, {"layers": {"scores", "text"}}),
}
FOURS = [" and ".join(four) for four in itertools.combinations(CONCEPTS, 4)][::5]
WORDS = "kitchen pizza giraffe surfboard umbrella laptop".split()
SCENES = [f'"{who} {where}"' for who in ("a man", "a child") for where in ("at sea", "in snow")]
# Each is asked twice, and timed the second time, so that neither side pays for reading the disk.
SEARCHES = {
    "concepts": [search_request(query, limit=100) for query in FOURS],
    "text": [search_request(f'said:"{word}"', limit=100) for word in WORDS],
    "grouped page": [search_request(query, limit=24, group_repeats=True) for query in FOURS[:6]],
    "airtime": [GetAirtimeRequest(search=search_request(query)) for query in FOURS[:4]],
    "phrase": [search_request(scene, limit=100) for scene in SCENES],
}


@dataclass
class Cost:
    """Medians, in milliseconds. `cpu` has a figure for each replica, and the first was asked."""

    wall: float
    cpu: list[float]


def build(settings: Settings, mosaics: Mosaics, words: Sequence[str]) -> None:
    spread(settings, SHARDS)
    shots, options = INDEXES[settings.namespace]
    with open_shards(settings) as shards:
        for shard, index in enumerate(shards):
            names = (f"channel {number}" for number in itertools.count())
            own = (name for name in names if shard_of(name, "", SHARDS) == shard)
            channels = list(itertools.islice(own, CHANNELS_A_SHARD))
            mosaics.fill(index, shots, words, channels=channels, seed=shard, **options)


def shots_of(settings: Settings) -> list[int]:
    with open_shards(settings) as shards:
        return [snapshot.shots for snapshot in shards.snapshots()]


@contextmanager
def replicas(settings: Settings, count: int) -> Iterator[tuple[Client, dict[int, list[int]]]]:
    """Yields a client of the first, and each one's shards by its pid."""
    names = "data", "redis", "kafka", "namespace"
    flags = [f"--{name}={getattr(settings, name)}" for name in names]
    command = [sys.executable, "-m", "shotsift", "query", "--grpc-port=0", "--http-port=0", *flags]
    with ExitStack() as stack:
        started = []
        for _ in range(count):
            started.append(subprocess.Popen(command, stderr=subprocess.PIPE, text=True))
            stack.enter_context(started[-1])
            stack.callback(started[-1].kill)
        addresses = [
            next(entry["grpc"] for entry in map(json.loads, process.stderr) if "grpc" in entry)
            for process in started
        ]
        held = _settled(settings, addresses)
        client = stack.enter_context(Client(addresses[0], timeout_seconds=300))
        yield client, {process.pid: own for process, own in zip(started, held, strict=True)}
        for process in started:
            process.terminate()
        for process in started:
            process.wait()


def _settled(settings: Settings, addresses: Sequence[str]) -> list[list[int]]:
    with open_kafka(settings) as cluster:
        onlooker = ShardGroupMember(cluster, "", settings.lease_seconds)
        while True:
            time.sleep(0.5)
            try:
                owners = (onlooker.owners() or {}).items()
            except RetryError:
                continue
            held = [[n for n, name in owners if name.startswith(f"{at}/")] for at in addresses]
            if all(len(own) == SHARDS // len(addresses) for own in held):
                time.sleep(2)  # Until each has heard, and has warmed its shards up.
                return held


def cpu_milliseconds(pid: int) -> float:
    """Reads the clock that clock_getcpuclockid names, which is finer than /proc's."""
    return time.clock_gettime(~pid << 3 | 2) * 1000


def idle_shares(pids: Sequence[int]) -> list[float]:
    """Gives the share of a core that each takes to follow the group and the catalog."""
    before = [*map(cpu_milliseconds, pids)]
    time.sleep(2)
    return [(cpu_milliseconds(pid) - start) / 2000 for pid, start in zip(pids, before, strict=True)]


def measure(client: Client, pids: Sequence[int], requests: Sequence) -> tuple[Cost, list]:
    rows, answers = [], []
    for request in requests:
        is_airtime = isinstance(request, GetAirtimeRequest)
        ask = client.api.GetAirtime if is_airtime else client.api.Search
        ask(request)
        before = [time.perf_counter() * 1000, *map(cpu_milliseconds, pids)]
        answer = ask(request)
        after = [time.perf_counter() * 1000, *map(cpu_milliseconds, pids)]
        assert not answer.missing_shards
        rows.append([end - start for start, end in zip(before, after, strict=True)])
        answers.append(answer.rows if is_airtime else [(h.shot_id, h.score) for h in answer.hits])
    wall, *cpu = map(statistics.median, zip(*rows, strict=True))
    return Cost(wall, cpu), answers


def megabytes(pid: int, folder: Path) -> tuple[float, float]:
    """Gives its own memory, and what it has in memory of the index's files."""
    own = re.search(r"RssAnon:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]
    mapping = rf"{re.escape(str(folder))}/.*\n(?:.*\n)*?Rss:\s+(\d+)"
    mapped = re.findall(mapping, Path(f"/proc/{pid}/smaps").read_text())
    return int(own) / 1024, sum(map(int, mapped)) / 1024


def compare(settings: Settings) -> dict[tuple[str, int], Cost]:
    shots, costs, expected = shots_of(settings), {}, {}
    kinds = [kind for kind in SEARCHES if kind != "phrase" or settings.namespace == "small"]
    for count in (1, 3):
        print(f"\n{sum(shots):,} shots in {SHARDS} shards, on {count}:")
        with replicas(settings, count) as (client, held):
            for kind in kinds:
                cost, answers = measure(client, [*held], SEARCHES[kind])
                assert answers == expected.setdefault(kind, answers)
                costs[kind, count] = cost
                each = " + ".join(f"{own:.1f}" for own in cost.cpu)
                more = sum(cost.cpu) - sum(costs[kind, 1].cpu)
                print(f"  {kind}: {cost.wall:.1f} ms, CPU {each} ms, {more:+.1f} for the fan-out")
            for (pid, own), idle in zip(held.items(), idle_shares([*held]), strict=True):
                share = sum(shots[shard] for shard in own) / sum(shots)
                private, mapped = megabytes(pid, settings.data)
                memory = f"{mapped:,.0f} MB mapped, {private:,.0f} MB own"
                print(f"  {share:.0%} of the shots: {memory}, {idle:.1%} of a core when idle")
    return costs


def main() -> None:
    parser = real_arguments(__doc__)
    parser.add_argument("--build", action="store_true", help="only build the indexes")
    arguments = parser.parse_args()
    work = arguments.work.resolve() / "sharding"
    with ExitStack() as stack:
        redis = stack.enter_context(Redis(work / "redis", "--appendfsync", "always"))
        time.sleep(1)  # It takes connections while it loads.
        place = {"data": work / "data", "redis": redis.url}
        for name in INDEXES:
            if not all(shots_of(settings := Settings(namespace=name, **place))):
                mosaics = Mosaics(real_indexes(arguments), CONCEPTS)
                build(settings, mosaics, caption_words(arguments.data))
        if arguments.build:
            return
        kafka = Kafka(Path(stack.enter_context(tempfile.TemporaryDirectory())))
        place["kafka"] = stack.enter_context(kafka).address
        print(f"{os.cpu_count()} cores, shared by the replicas, Kafka and Redis")
        small, large = (compare(Settings(namespace=name, **place)) for name in INDEXES)

    few, many = (SHARDS * shots for shots, _ in INDEXES.values())
    print("\nCPU time: ns a shot; ms a shard")
    # How far a grouped page must read depends on the embeddings, which only the small index has.
    for kind in ("concepts", "text", "airtime"):
        per_shot = (large[kind, 1].cpu[0] - small[kind, 1].cpu[0]) / (many - few)
        per_shard = (small[kind, 1].cpu[0] - few * per_shot) / SHARDS
        print(f"  {kind}: {per_shot * 1e6:.2f}; {per_shard:.2f}")


if __name__ == "__main__":
    main()
