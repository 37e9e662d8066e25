"""Kills everything at seeded moments. A long run: pytest tests/test_faults.py --faults 120 -s"""

import random
import signal
import time
from collections import Counter
from contextlib import closing
from dataclasses import replace

import pytest
from clips import clip
from deployment import Deployment, assert_same_index
from servers import Kafka, Redis

from shotsift.client import Client

SHOTS_A_VIDEO = 24
FAULTS = [
    *(("kill", name) for name in ("segmenter", "extractor", "indexer", "query", "kafka", "redis")),
    *((verb, name) for verb in ("add", "remove") for name in ("extractor", "indexer")),
]


@pytest.mark.timeout(3600)
def test_no_shot_is_lost_or_doubled(request, tmp_path):
    count = request.config.getoption("--faults")
    chance = random.Random(request.config.getoption("--fault-seed"))
    faults = [fault for _ in range(0, count, len(FAULTS)) for fault in chance.sample(FAULTS, 10)]
    colours = " ".join(["red green blue"] * (SHOTS_A_VIDEO // 3))
    videos = [clip(tmp_path / f"{n}.mp4", colours, seed=n) for n in range(count)]

    with (
        Kafka(tmp_path / "kafka") as kafka,
        Redis(tmp_path / "redis") as redis,
        closing(Deployment(tmp_path, kafka, redis)) as deployment,
    ):
        deployment.environment["SECONDS_A_FRAME"] = "0.05"
        replicas = {name: [deployment.start(name)] for name in ("extractor", "indexer", "query")}
        for (service,) in replicas.values():
            service.wait_until_ready()
        segmenters = []

        for video, (verb, name) in zip(videos, faults, strict=False):
            segmenters.append(deployment.start("segmenter", video))
            segmenters[-1].address("http")
            time.sleep(chance.uniform(0.05, 0.4 if name == "segmenter" else 2.5))
            if name in ("kafka", "redis"):
                server = kafka if name == "kafka" else redis
                server.stop(signal.SIGKILL), server.start()
            elif name == "segmenter":
                segmenters.pop().stop(signal.SIGKILL)
                segmenters.append(deployment.start("segmenter", video))
            else:
                if verb != "add":
                    victim = replicas[name].pop(chance.randrange(len(replicas[name])))
                    victim.address("http")
                    assert victim.process.poll() is None, victim.entries()[-1]
                    ending = signal.SIGKILL if verb == "kill" else signal.SIGTERM
                    assert victim.stop(ending) == (-signal.SIGKILL if verb == "kill" else 0)
                if verb != "remove" or not replicas[name]:
                    replicas[name].append(deployment.start(name))
            while len(segmenters) > 3:
                assert segmenters.pop(0).process.wait(300) == 0

        assert {segmenter.process.wait(300) for segmenter in segmenters} == {0}
        deployment.wait_for_shots(count * SHOTS_A_VIDEO, seconds=300)
        assert deployment.objects("dead-letters") == []
        with Client(replicas["query"][0].address("grpc")) as client:
            shots = [hit.shot_id for hit in client.search("dog", limit=10_000).hits]
        assert len(shots) == len(set(shots)) == count * SHOTS_A_VIDEO

        deployment.run("index", *videos, SHOTSIFT_REDIS="", SECONDS_A_FRAME="0")
        assert_same_index(deployment.settings, replace(deployment.settings, redis=""))
    print(f"{len(shots)} shots, none lost or doubled, after {dict(Counter(faults[:count]))}")
