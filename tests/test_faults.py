"""Inflicts faults in a seeded order on a cluster, on `serve` and on a spread index's replicas.

Every run has each kind at least once. To be quick, it faults several services at the same time.
A long run takes one fault at a time: pytest tests/test_faults.py --faults 300 -s
"""

import random
import shutil
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import pytest
from deployment import Deployment
from failover import ReplicatedRedis
from fault_rig import endless_programme
from fault_rig_cluster import ClusterRig
from fault_rig_replicas import ReplicaRig
from fault_rig_serve import ServeRig
from servers import Kafka
from small_disk import small_disk

pytest_plugins = ["small_disk"]

RIGS = {"cluster": ClusterRig, "serve": ServeRig, "replicas": ReplicaRig}
FAULTS = [(name, fault) for name, rig in RIGS.items() for fault in rig.FAULTS]


@contextmanager
def cluster(folder, *arguments):
    with (
        Kafka(folder / "kafka") as kafka,
        ReplicatedRedis(folder / "redis") as redis,
        closing(Deployment(folder, kafka, redis)) as deployment,
    ):
        yield ClusterRig(folder, deployment, *arguments, kafka, redis)


@contextmanager
def serve(folder, *arguments):
    with closing(Deployment(folder)) as deployment:
        yield ServeRig(folder, deployment, *arguments)


@contextmanager
def replicas(folder, chance, kafka, redis):
    folder.mkdir()
    with closing(ReplicaRig(Deployment(folder, kafka, redis), chance, kafka)) as rig:
        rig.begin()
        yield rig


@contextmanager
def on_a_small_disk(set_up, folder, megabytes, *arguments):
    with small_disk(folder / "disk", megabytes) as disk:
        try:
            with set_up(folder, disk, *arguments) as rig:
                yield rig
        except BaseException:
            # The disk is about to go, and what is on it may be the only clue.
            shutil.copytree(disk, folder / "disk-at-the-end")
            raise


def side_by_side(faults, victim_of):
    """Puts each fault in the first step whose faults all concern other services."""
    steps = []
    for fault in faults:
        free = (step for step in steps if not {None, victim_of(fault)} & {*map(victim_of, step)})
        if victim_of(fault) and (step := next(free, None)):
            step.append(fault)
        else:
            steps.append([fault])
    return steps


# Each wait in it has a deadline of its own, and the whole depends on --faults.
@pytest.mark.timeout(0)
def test_no_shot_is_lost_or_doubled(request, tmp_path, web, kafka, redis_server):
    count = max(asked := request.config.getoption("--faults"), len(FAULTS))
    seed = request.config.getoption("--fault-seed")
    order = random.Random(seed)
    rounds = (order.sample(FAULTS, len(FAULTS)) for _ in range(0, count, len(FAULTS)))
    plan = [fault for shuffled in rounds for fault in shuffled][:count]
    web.routes["/live"] = endless_programme()
    started, has_failed = time.monotonic(), threading.Event()

    def set_up(name):
        folder, chance = tmp_path / name, random.Random(seed)
        if name == "replicas":
            return replicas(folder, chance, kafka, redis_server)
        rig = cluster if name == "cluster" else serve
        return on_a_small_disk(rig, folder, 64 + count, chance, f"{web.url}/live")

    def run(name):
        faults = [fault for rig, fault in plan if rig == name]
        steps = side_by_side(faults, (lambda _: None) if asked else RIGS[name].victim_of)
        try:
            with set_up(name) as rig:
                for step in steps:
                    if has_failed.is_set():
                        return ""
                    what = ", ".join(map(" ".join, step))
                    print(f"{time.monotonic() - started:5.0f} s  {name}: {what}")
                    rig.inflict(step)
                outcome = rig.finish()
        except BaseException:
            has_failed.set()
            raise
        counts = sorted(Counter(map(" ".join, faults)).items()) + sorted(rig.events.items())
        return "\n  ".join(
            [
                f"{name}, after {len(faults)} faults: {outcome}",
                f"the slowest stop took {rig.slowest_stop_seconds:.1f} s",
                *(f"{times:4} {what}" for what, times in counts),
            ]
        )

    # The cluster takes as long as the other two, one after the other.
    with ThreadPoolExecutor(2) as pool:
        try:
            print(*pool.map(run, RIGS), sep="\n")
        finally:
            has_failed.set()
    print(f"{count} faults with seed {seed} in {time.monotonic() - started:.0f} s")
