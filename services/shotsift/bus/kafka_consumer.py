"""Reads a Kafka topic, skipping nothing unnoticed."""

import logging
import time
import zlib
from collections.abc import Callable, Iterator, Mapping, Set
from functools import partial
from typing import Any, TypeVar

import kafka
from kafka import OffsetAndMetadata, TopicPartition, errors
from kafka.coordinator.assignors.roundrobin import RoundRobinPartitionAssignor

from shotsift.bus.interface import OffsetStore, Position
from shotsift.bus.kafka_calls import StuckCallError, close_client, within
from shotsift.bus.kafka_cluster import KafkaCluster

_log = logging.getLogger(__name__)
_POLL_MILLISECONDS = 500
_COMMIT_MILLISECONDS = 5_000
# The slowest batch, the first, may include loading the model.
_LONGEST_BATCH_MILLISECONDS = 900_000
# Well past the timeouts that the client is given, in case it overruns them.
_CALL_SECONDS = 15
_SILENCE_SECONDS = 30
# How soon a group notices that its topic has more partitions.
_METADATA_MILLISECONDS = 5_000

T = TypeVar("T")


def connect(cluster: KafkaCluster, **options: Any) -> kafka.KafkaConsumer:
    start = partial(
        kafka.KafkaConsumer,
        **cluster.access.options(),
        enable_auto_commit=False,
        auto_offset_reset="earliest",
        allow_auto_create_topics=False,
        fetch_max_bytes=32 * 2**20,
        max_partition_fetch_bytes=4 * 2**20,
        metrics_enabled=False,
        **options,
    )
    return within(_CALL_SECONDS, start)


def poll_as_member(client: kafka.KafkaConsumer, milliseconds: int, limit: int | None = None) -> Any:
    """Polls, and has the next poll finish any rebalance that this one ran out of time for.

    kafka-python 3.0 forgets a rebalance that it began because the topic grew. Its heartbeats
    then stay off, so the group drops it, and it never joins again. No public call asks for a
    rejoin, except by leaving the group, which would cost every member a second rebalance.
    """
    fetched = client.poll(milliseconds, limit)
    if client._coordinator.rejoining:
        client._coordinator.request_rejoin()
    return fetched


def close(client: kafka.KafkaConsumer) -> None:
    close_client(partial(client.close, autocommit=False, timeout_ms=2_000))


class _Rebalances(kafka.ConsumerRebalanceListener):  # type: ignore[misc]
    """Notes that a rebalance happened. It runs on the client's own thread, so it does no more."""

    happened = False

    def on_partitions_revoked(self, revoked: object) -> None:
        self.happened = True

    def on_partitions_assigned(self, assigned: object) -> None:
        self.happened = True


class KafkaConsumer:
    """One member of a group.

    If it has an offset store, that says where to read, and Kafka's own offsets only show the lag.

    `on_expired` is told of messages that Kafka deleted before they were read. A new group counts
    those from before its time only if it `needs_all`.

    `on_assigned` is told its partitions at each poll.
    """

    def __init__(
        self,
        cluster: KafkaCluster,
        topic: str,
        group: str,
        *,
        session_seconds: float,
        offset_store: OffsetStore | None = None,
        needs_all: bool = False,
        on_expired: Callable[[int], None] = lambda count: None,
        on_assigned: Callable[[Set[int]], None] = lambda partitions: None,
    ) -> None:
        self._cluster = cluster
        self._topic, self._group = topic, group
        self._session_seconds = session_seconds
        self._offset_store = offset_store
        self._needs_all = needs_all
        self._on_expired = on_expired
        self._on_assigned = on_assigned
        self._client: kafka.KafkaConsumer | None = None
        self._rebalances = _Rebalances()
        self._generation = -1
        self._polled_at = 0.0
        # For each partition that has a position: the offset that should come next, and the mark
        # that this message must have if it is only read to check the position.
        self._expected: dict[TopicPartition, Position] = {}
        self._uncommitted: dict[TopicPartition, Position] = {}

    def poll(self, limit: int) -> list[bytes]:
        return [value for _, value in self.poll_with_partitions(limit)]

    def poll_with_partitions(self, limit: int) -> list[tuple[int, bytes]]:
        with self._cluster.explained():
            client = self._client or self._join()
            try:
                self._seek_assigned(client)
                fetched = self._call(partial(poll_as_member, client, _POLL_MILLISECONDS, limit))
                if self._rebalances.happened or self._has_slept():
                    self._forget_positions()
                    return []
                return [
                    (partition.partition, record.value or b"")
                    for partition, records in fetched.items()
                    for record in self._accept(client, partition, records)
                ]
            except BaseException:
                # What was fetched is dropped, so every partition must go back to its position.
                self._forget_positions()
                raise

    def commit(self) -> None:
        if not self._uncommitted or self._client is None:
            return
        positions = {
            partition.partition: position for partition, position in self._uncommitted.items()
        }
        if self._offset_store and not self._offset_store.advance(self._generation, positions):
            self._forget_positions()
            return
        assigned = self._client.assignment()
        mine = {
            p: OffsetAndMetadata(*at, -1) for p, at in self._uncommitted.items() if p in assigned
        }
        with self._cluster.explained():
            try:
                self._call(partial(self._client.commit, mine, _COMMIT_MILLISECONDS))
            except (errors.CommitFailedError, errors.RebalanceInProgressError):
                # Whoever has the partitions after the rebalance reads these messages again.
                self._forget_positions()
        self._uncommitted.clear()

    def close(self) -> None:
        client, self._client = self._client, None
        if client is not None:
            close(client)

    def _call(self, call: Callable[[], T]) -> T:
        """Makes a call. A client that is stuck is replaced, and its messages are read again."""
        try:
            return within(_CALL_SECONDS, call)
        except StuckCallError:
            self.close()
            self._forget_positions()
            raise

    def _join(self) -> kafka.KafkaConsumer:
        self._client = connect(
            self._cluster,
            group_id=self._cluster.name(self._group),
            session_timeout_ms=round(self._session_seconds * 1000),
            heartbeat_interval_ms=round(min(1_000, self._session_seconds * 250)),
            max_poll_interval_ms=_LONGEST_BATCH_MILLISECONDS,
            metadata_max_age_ms=_METADATA_MILLISECONDS,
            # In turn, so that the first partitions, which are the shards', are shared evenly.
            partition_assignment_strategy=[RoundRobinPartitionAssignor],
        )
        self._client.subscribe([self._cluster.name(self._topic)], listener=self._rebalances)
        return self._client

    def _has_slept(self) -> bool:
        """Returns whether the last poll was so long ago that the topic may have changed."""
        before, self._polled_at = self._polled_at, time.monotonic()
        return self._polled_at - before > self._session_seconds

    def _seek_assigned(self, client: kafka.KafkaConsumer) -> None:
        """Seeks each partition that has no position to where its group has got to."""
        assigned = client.assignment()
        self._on_assigned({partition.partition for partition in assigned})
        generation = self._offset_store.read()[0] if self._offset_store else self._generation
        if self._has_slept() or self._rebalances.happened or generation != self._generation:
            self._rebalances.happened, self._generation = False, generation
            self._forget_positions()
        unplaced = assigned - self._expected.keys()
        if not unplaced:
            return
        store = self._offset_store
        done = store.read()[1] if store else self._cluster.committed(self._group)
        for partition, held in self._cluster.spans(self._topic).items():
            if partition not in unplaced:
                continue
            position = done.get(partition.partition, Position(0 if self._needs_all else held.start))
            if position.offset < held.start:
                self._report_expired(partition, held.start - position.offset)
            elif position.offset > held.stop:
                _report_rewound(partition)
            if not held.start < position.offset <= held.stop:
                position = Position(held.start)
            if position.mark:
                self._seek(client, partition, Position(position.offset - 1, position.mark))
            else:
                self._seek(client, partition, position)
            # So that Kafka's own offsets, and the lag, follow even if no message comes.
            self._uncommitted[partition] = position
        self._polled_at = time.monotonic()

    def _accept(
        self, client: kafka.KafkaConsumer, partition: TopicPartition, records: list[Any]
    ) -> list[Any]:
        """Returns the new records if they follow on. Otherwise the partition must seek again."""
        expected = self._expected.get(partition)
        if expected is None or expected.offset != records[0].offset:
            self._expected.pop(partition, None)
            self._uncommitted.pop(partition, None)
            return []
        if expected.mark not in ("", _mark(records[0])):
            _report_rewound(partition)
            start = Position(self._cluster.spans(self._topic)[partition].start)
            self._seek(client, partition, start)
            self._uncommitted[partition] = start
            return []
        self._expected[partition] = Position(records[-1].offset + 1)
        self._uncommitted[partition] = Position(records[-1].offset + 1, _mark(records[-1]))
        return records[1:] if expected.mark else records

    def _seek(
        self, client: kafka.KafkaConsumer, partition: TopicPartition, position: Position
    ) -> None:
        self._expected[partition] = position
        client.seek(partition, position.offset)

    def _forget_positions(self) -> None:
        self._expected.clear()
        self._uncommitted.clear()

    def _report_expired(self, partition: TopicPartition, count: int) -> None:
        _log.error(
            "Kafka deleted %d messages of %s, partition %d, before they were read; "
            "run the segmenter over its files again",
            count,
            *partition,
        )
        self._on_expired(count)


def _mark(record: Any) -> str:
    return f"{record.timestamp}-{zlib.crc32(record.value or b''):x}"


def _report_rewound(partition: TopicPartition) -> None:
    _log.error(
        "Kafka has lost messages of %s, partition %d, which is read again from its start; "
        "run the segmenter over its files again",
        *partition,
    )


def read_spans(
    cluster: KafkaCluster, spans: Mapping[TopicPartition, range], limit: int
) -> Iterator[list[bytes]]:
    """Yields batches of the messages at these offsets, without joining a group."""
    left = {partition: span for partition, span in spans.items() if span}
    if not left:
        return
    with cluster.explained():
        client = connect(cluster)
        try:
            client.assign(list(left))
            for partition, span in left.items():
                client.seek(partition, span.start)
            while left:
                fetched = within(
                    _SILENCE_SECONDS + _CALL_SECONDS,
                    partial(client.poll, _SILENCE_SECONDS * 1000, limit),
                )
                if not fetched:
                    raise errors.KafkaTimeoutError(
                        f"the brokers sent nothing for {_SILENCE_SECONDS} s"
                    )
                for partition, records in fetched.items():
                    span = left.get(partition, range(0))
                    yield [record.value or b"" for record in records if record.offset in span]
                    if records[-1].offset + 1 >= span.stop:
                        left.pop(partition, None)
                        client.pause(partition)
        finally:
            close(client)
