"""Inflicts faults in a seeded order on a cluster and on `serve`, side by side.

Every run has each kind at least once. A long run: pytest tests/test_faults.py --faults 300 -s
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
from fault_rig_serve import ServeRig
from servers import Kafka
from small_disk import small_disk

pytest_plugins = ["small_disk"]

FAULTS = [(rig, fault) for rig in (ClusterRig, ServeRig) for fault in rig.FAULTS]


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


# Each wait in it has a deadline of its own, and the whole depends on --faults.
@pytest.mark.timeout(0)
def test_no_shot_is_lost_or_doubled(request, tmp_path, web):
    count = max(request.config.getoption("--faults"), len(FAULTS))
    seed = request.config.getoption("--fault-seed")
    order = random.Random(seed)
    rounds = (order.sample(FAULTS, len(FAULTS)) for _ in range(0, count, len(FAULTS)))
    plan = [fault for shuffled in rounds for fault in shuffled][:count]
    web.routes["/live"] = endless_programme()
    started, has_failed = time.monotonic(), threading.Event()

    def run(set_up, kind, disk):
        name, faults = set_up.__name__, [fault for rig, fault in plan if rig is kind]
        try:
            with set_up(disk.parent, disk, random.Random(seed), f"{web.url}/live") as rig:
                for fault in faults:
                    if has_failed.is_set():
                        return ""
                    print(f"{time.monotonic() - started:5.0f} s  {name}: {' '.join(fault)}")
                    rig.inflict(fault)
                outcome = rig.finish()
        except BaseException:
            has_failed.set()
            # The disk is about to go, and what is on it may be the only clue.
            shutil.copytree(disk, disk.with_name("disk-at-the-end"))
            raise
        counts = sorted(Counter(map(" ".join, faults)).items()) + sorted(rig.events.items())
        return "\n  ".join(
            [
                f"{name}, after {len(faults)} faults: {outcome}",
                f"the slowest stop took {rig.slowest_stop_seconds:.1f} s",
                *(f"{times:4} {what}" for what, times in counts),
            ]
        )

    megabytes = 64 + count
    with (
        small_disk(tmp_path / "cluster" / "disk", megabytes) as shared,
        small_disk(tmp_path / "serve" / "disk", megabytes) as own,
        ThreadPoolExecutor() as pool,
    ):
        runs = pool.submit(run, cluster, ClusterRig, shared), pool.submit(run, serve, ServeRig, own)
        try:
            print(*(each.result() for each in runs), sep="\n")
        finally:
            has_failed.set()
    print(f"{count} faults with seed {seed} in {time.monotonic() - started:.0f} s")
