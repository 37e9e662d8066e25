"""Three Kafka brokers, of which each is killed in turn. It is slow, so it runs only by name."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from types import SimpleNamespace

from clips import clip
from deployment import Deployment, assert_same_index, eventually
from kafka import KafkaAdminClient
from servers import Kafka, Quorum
from test_cluster import alone

SHOTS_A_FILE = 30


def test_indexing_goes_on_and_loses_nothing_when_a_broker_dies(tmp_path, redis_server):
    colours, quorum = "red green blue " * (SHOTS_A_FILE // 3), Quorum.of(3)
    videos = [clip(tmp_path / f"{n}.mp4", colours, seed=n) for n in range(6)]
    brokers = [Kafka(tmp_path / f"kafka{n}", quorum=quorum, node=n) for n in (1, 2, 3)]
    cluster = SimpleNamespace(address=",".join(broker.address for broker in brokers))

    def in_step():
        with closing(KafkaAdminClient(bootstrap_servers=cluster.address)) as admin:
            partitions = [p for topic in admin.describe_topics() for p in topic["partitions"]]
        return partitions and all(len(p["isr_nodes"]) == 3 for p in partitions)

    with ExitStack() as stack, closing(Deployment(tmp_path, cluster, redis_server)) as deployment:
        # None listens until there is a quorum.
        list(ThreadPoolExecutor().map(stack.enter_context, brokers))
        deployment.start("extractor", SECONDS_A_FRAME="0.1").wait_until_ready()
        indexer = deployment.start("indexer").wait_until_ready()
        for turn, broker in enumerate(brokers):
            eventually(in_step)
            stored = indexer.metric("shots_total")
            segmenter = deployment.start("segmenter", videos[2 * turn])
            eventually(lambda stored=stored: indexer.metric("shots_total") > stored)
            broker.stop()
            killed = time.monotonic()
            assert deployment.start("segmenter", videos[2 * turn + 1]).process.wait(180) == 0
            assert segmenter.process.wait(180) == 0
            deployment.wait_for_shots(2 * SHOTS_A_FILE * (turn + 1), 300)
            print(f"all was stored {time.monotonic() - killed:.0f} s after broker {turn + 1} died")
            broker.start()
        assert_same_index(deployment.settings, alone(deployment, *videos))
