"""Indexers on real Kafka and Redis share the shards of an index that is spread under them."""

import signal
from contextlib import closing

import redis
from deployment import eventually
from scores import registration
from sharded import BANK, channel_in, contents, shot, snapshots_of

from shotsift.app.spreading import spread
from shotsift.app.storage import open_kafka
from shotsift.bus.kafka_cluster import DEAD_LETTERS, SCORES
from shotsift.bus.sharded import ShardedProducer
from shotsift.runtime.lifecycle import Lifecycle
from shotsift.v1.pipeline_pb2 import ShotScores

SHARDS = 4


def held(indexer):
    notes = [e["message"] for e in indexer.entries() if "keeps the shards" in e["message"]]
    return {int(word) for word in notes[-1] if word.isdigit()} if notes else set()


def test_nothing_is_lost_or_doubled(deployment):
    deployment.environment["SHOTSIFT_PARTITIONS"] = "3"
    settings, retry = deployment.settings, Lifecycle().retry
    indexers = [deployment.start("indexer") for _ in range(2)]
    counts, sent = [1], []

    def send(numbers):
        for number in numbers:
            for shard in range(SHARDS):
                message = shot(f"s{shard}", number, channel_in(shard, SHARDS), address="udp://tv")
                scores.send(message.source.source_id, message.SerializeToString())
                sent.append((message.source.source_id, number))
        scores.flush()

    def has_everything():
        is_read = not cluster.lag(SCORES, "indexer")
        return is_read and sum(each.shots for each in snapshots_of(settings)) == len(sent)

    with (
        open_kafka(settings) as cluster,
        closing(ShardedProducer(cluster, retry, lambda: counts[-1])) as scores,
        redis.Redis.from_url(settings.redis) as client,
    ):
        retry(lambda: cluster.create_topics(3))
        scores.broadcast(ShotScores(registration=registration(BANK)).SerializeToString())
        send(range(1, 6))
        eventually(has_everything)
        send(range(6, 8))
        spread(settings, SHARDS)
        send(range(8, 10))  # With the old count.
        eventually(has_everything)
        eventually(lambda: sorted(sorted(held(each)) for each in indexers) == [[0, 2], [1, 3]])

        # One shard falls back alone, so it needs what was passed on to it as well.
        key = f"{settings.namespace}:catalog:3"
        earlier = eventually(lambda: not client.hexists(key, "lock") and client.dump(key))
        send([10])
        counts.append(SHARDS)
        send([11])
        eventually(has_everything)
        client.restore(key, 0, earlier, replace=True)
        send(range(12, 20))
        indexers[0].stop(signal.SIGKILL)
        send(range(20, 24))
        eventually(has_everything)
        assert held(indexers[1]) == {*range(SHARDS)}
        assert not any(cluster.spans(DEAD_LETTERS).values())

    snapshots = snapshots_of(settings)
    assert [key for key, *_ in contents(snapshots)[1]] == sorted(sent)
    assert [[*snapshot.offsets] for snapshot in snapshots] == [["0"], ["1"], ["2"], ["3"]]
