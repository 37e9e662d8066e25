"""Reads a Kafka topic, skipping nothing unnoticed."""

import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any

import kafka
from kafka import OffsetAndMetadata, TopicPartition, errors

from shotsift.bus.interface import Ledger
from shotsift.bus.kafka_cluster import KafkaCluster

_POLL_MILLISECONDS = 500
_COMMIT_MILLISECONDS = 5_000
# The slowest batch, the first, may include loading the model.
_LONGEST_BATCH_MILLISECONDS = 900_000


def _connect(cluster: KafkaCluster, **options: Any) -> kafka.KafkaConsumer:
    return kafka.KafkaConsumer(
        **cluster.access.options(),
        enable_auto_commit=False,
        auto_offset_reset="earliest",
        allow_auto_create_topics=False,
        fetch_max_bytes=32 * 2**20,
        max_partition_fetch_bytes=4 * 2**20,
        metrics_enabled=False,
        **options,
    )


class KafkaConsumer:
    """One member of a group. With a ledger, that says where to read, and Kafka's offsets only
    show the lag. `on_expired` is told of messages that Kafka deleted before they were read.
    """

    def __init__(
        self,
        cluster: KafkaCluster,
        topic: str,
        group: str,
        *,
        session_seconds: float,
        ledger: Ledger | None = None,
        on_expired: Callable[[int], None] = lambda count: None,
    ) -> None:
        self._cluster = cluster
        self._topic, self._group = topic, group
        self._session_milliseconds = round(session_seconds * 1000)
        self._ledger = ledger
        self._on_expired = on_expired
        self._client: kafka.KafkaConsumer | None = None
        self._topic_id = ""
        self._generation = -1
        # The offset that should come next in each partition that has been placed.
        self._expected: dict[TopicPartition, int] = {}
        self._uncommitted: dict[TopicPartition, int] = {}

    def poll(self, limit: int) -> list[bytes]:
        with self._cluster.explained():
            client = self._client or self._join()
            self._place(client)
            values = []
            try:
                for partition, records in client.poll(_POLL_MILLISECONDS, limit).items():
                    if self._follows_on(partition, records[0].offset):
                        values += [(partition, record) for record in records]
            except BaseException:
                # What was fetched is dropped, so every partition must go back to its place.
                self._forget_places()
                raise
        for partition, record in values:
            self._expected[partition] = self._uncommitted[partition] = record.offset + 1
        return [record.value or b"" for _, record in values]

    def commit(self) -> None:
        if not self._uncommitted or self._client is None:
            return
        if self._ledger:
            offsets = {self._ledger_key(part): at for part, at in self._uncommitted.items()}
            if not self._ledger.advance(self._generation, offsets):
                self._forget_places()
                return
        assigned = self._client.assignment()
        mine = {
            p: OffsetAndMetadata(at, "", -1) for p, at in self._uncommitted.items() if p in assigned
        }
        # After a rebalance, whoever has the partition now reads these messages again.
        with self._cluster.explained():
            try:
                self._client.commit(mine, _COMMIT_MILLISECONDS)
            except (errors.CommitFailedError, errors.RebalanceInProgressError):
                self._uncommitted.clear()
                self._expected.clear()
        self._uncommitted.clear()

    def close(self) -> None:
        if self._client is not None:
            with suppress(errors.KafkaError):
                self._client.close(autocommit=False, timeout_ms=2_000)

    def _join(self) -> kafka.KafkaConsumer:
        self._topic_id = self._cluster.describe(self._topic)[0]
        self._client = _connect(
            self._cluster,
            group_id=self._cluster.name(self._group),
            session_timeout_ms=self._session_milliseconds,
            heartbeat_interval_ms=min(1_000, self._session_milliseconds // 4),
            max_poll_interval_ms=_LONGEST_BATCH_MILLISECONDS,
        )
        self._client.subscribe([self._cluster.name(self._topic)])
        return self._client

    def _place(self, client: kafka.KafkaConsumer) -> None:
        """Moves each partition that is new to this member to where its group has got to."""
        assigned = client.assignment()
        self._expected = {p: offset for p, offset in self._expected.items() if p in assigned}
        if self._ledger and (generation := self._ledger.read()[0]) != self._generation:
            self._generation = generation
            self._forget_places()
        if unplaced := assigned - self._expected.keys():
            done, spans = self._done(), self._cluster.spans(self._topic)
            for partition in unplaced:
                held = spans[partition]
                offset = done.get(partition, held.start)
                if offset < held.start:
                    self._report_expired(partition, held.start - offset)
                self._expected[partition] = (
                    offset if held.start <= offset <= held.stop else held.start
                )
                client.seek(partition, self._expected[partition])
                # So that Kafka's own offsets, and the lag, follow even if no message comes.
                self._uncommitted[partition] = self._expected[partition]

    def _follows_on(self, partition: TopicPartition, offset: int) -> bool:
        """If not, the records are dropped, and the next poll places the partition again."""
        if self._expected.get(partition) == offset:
            return True
        self._expected.pop(partition, None)
        self._uncommitted.pop(partition, None)
        return False

    def _done(self) -> Mapping[TopicPartition, int]:
        if not self._ledger:
            return self._cluster.committed(self._group)
        offsets, partitions = self._ledger.read()[1], self._cluster.describe(self._topic)[1]
        return {p: offsets[key] for p in partitions if (key := self._ledger_key(p)) in offsets}

    def _forget_places(self) -> None:
        self._expected.clear()
        self._uncommitted.clear()

    def _ledger_key(self, partition: TopicPartition) -> str:
        return ledger_key(self._topic_id, partition)

    def _report_expired(self, partition: TopicPartition, count: int) -> None:
        logging.getLogger(__name__).error(
            "Kafka deleted %d messages of %s, partition %d, before they were read; "
            "segment the sources that status shows as partly indexed again",
            count,
            *partition,
        )
        self._on_expired(count)


def ledger_key(topic_id: str, partition: TopicPartition) -> str:
    return f"{topic_id}/{partition.partition}"


def read_spans(
    cluster: KafkaCluster, spans: Mapping[TopicPartition, range], limit: int
) -> Iterator[list[bytes]]:
    """Batches of the messages at these offsets, outside any group."""
    left = {partition: span for partition, span in spans.items() if span}
    if not left:
        return
    with cluster.explained():
        client = _connect(cluster)
        try:
            client.assign(list(left))
            for partition, span in left.items():
                client.seek(partition, span.start)
            while left:
                fetched = client.poll(30_000, limit)
                if not fetched:
                    raise errors.KafkaTimeoutError("the brokers sent nothing for 30 s")
                for partition, records in fetched.items():
                    span = left.get(partition, range(0))
                    yield [record.value or b"" for record in records if record.offset in span]
                    if records[-1].offset + 1 >= span.stop:
                        left.pop(partition, None)
                        client.pause(partition)
        finally:
            client.close(autocommit=False, timeout_ms=2_000)
