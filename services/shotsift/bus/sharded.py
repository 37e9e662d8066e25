"""The scores topic of a spread index, in which partition K has the messages of shard K."""

from collections.abc import Callable, Sequence
from contextlib import suppress

from google.protobuf.message import DecodeError

from shotsift.bus.kafka_cluster import SCORES, KafkaCluster
from shotsift.bus.kafka_consumer import KafkaConsumer
from shotsift.bus.kafka_producer import KafkaProducer, Retry
from shotsift.core.errors import RetryError
from shotsift.core.sharding import shard_of_source
from shotsift.v1.pipeline_pb2 import ShotScores

# Gives each message's shard, or None where any indexer can deal with it.
Route = Callable[[Sequence[ShotScores]], Sequence[int | None]]


class ShardedProducer:
    """Sends scores to their source's shard. It reads the count of shards once for each batch.

    An old count only costs a second trip, as the indexer passes the message on.
    """

    def __init__(self, cluster: KafkaCluster, retry: Retry, count: Callable[[], int]) -> None:
        self._cluster = cluster
        self._retry = retry
        self._count = count
        self._output = KafkaProducer(cluster, SCORES, retry)
        self._shards, self._is_stale = 1, True
        self._last_broadcast = b""

    def send(self, key: str, value: bytes) -> None:
        self._refresh()
        if self._shards == 1:
            self._output.send(key, value)
        else:
            source = ShotScores.FromString(value).source
            self._output.send_to(shard_of_source(source, self._shards), value)

    def broadcast(self, value: bytes) -> None:
        self._refresh()
        self._output.broadcast(value)
        self._last_broadcast = value

    def flush(self) -> None:
        self._output.flush()
        self._is_stale = True

    def close(self) -> None:
        self._output.close()

    def _refresh(self) -> None:
        before = self._shards
        if self._is_stale:
            with suppress(RetryError):
                self._shards = self._count()
        self._is_stale = False
        if self._shards > before:
            self._retry(lambda: self._cluster.grow(SCORES, self._shards))
            self._output.close()  # Its client knows only the old partitions.
            if self._last_broadcast:
                self._output.broadcast(self._last_broadcast)
                self._output.flush()


class ForwardingConsumer:
    """Gives the messages that are in their shard's partition, and passes the others on to it.

    Storing those at once would part them from their offset. As it is, a shard that loses writes
    gets all of them back by reading its own partition again.
    """

    def __init__(self, consumer: KafkaConsumer, output: KafkaProducer, route: Route) -> None:
        self._consumer = consumer
        self._output = output
        self._route = route
        self._polled: list[tuple[int, bytes]] = []
        self._strays: list[tuple[int, bytes]] = []

    def poll(self, limit: int) -> list[bytes]:
        # They are kept until they are routed, since that may fail and be tried again.
        self._polled = self._polled or self._consumer.poll_with_partitions(limit)
        shards = self._route([_parsed(value) for _, value in self._polled]) if self._polled else ()
        own = []
        for (partition, value), shard in zip(self._polled, shards, strict=True):
            if shard is None or shard == partition:
                own.append(value)
            else:
                self._strays.append((shard, value))
        self._polled = []
        return own

    def commit(self) -> None:
        # Only now, so that a registration that came ahead of them is stored.
        for shard, value in self._strays:
            self._output.send_to(shard, value)
        self._strays.clear()
        self._output.flush()
        self._consumer.commit()


def _parsed(value: bytes) -> ShotScores:
    with suppress(DecodeError):  # The loop sets it aside.
        return ShotScores.FromString(value)
    return ShotScores()
