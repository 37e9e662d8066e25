"""Sends to a Kafka topic, and keeps each message until the brokers have it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import kafka
from kafka import errors

from shotsift.bus.kafka_calls import close_client, within
from shotsift.bus.kafka_cluster import MAX_MESSAGE_BYTES, KafkaCluster
from shotsift.core.errors import OutageError

# kafka-python buffers without a bound of its own.
_MAX_UNCONFIRMED_BYTES = 32 * 2**20
_WAIT_SECONDS = 5

# Calls a function again after each RetryError, until it returns.
Retry = Callable[[Callable[[], None]], None]


@dataclass
class _Unconfirmed:
    value: bytes
    key: bytes | None = None
    partition: int | None = None
    future: Any = None


class KafkaProducer:
    def __init__(self, cluster: KafkaCluster, topic: str, retry: Retry) -> None:
        self._cluster = cluster
        self._topic = topic
        self._retry = retry
        self._client: kafka.KafkaProducer | None = None
        self._unconfirmed: list[_Unconfirmed] = []
        self._unconfirmed_bytes = 0

    def send(self, key: str, value: bytes) -> None:
        self._add(_Unconfirmed(value, key=key.encode()))

    def send_to(self, partition: int, value: bytes) -> None:
        self._add(_Unconfirmed(value, partition=partition))

    def broadcast(self, value: bytes) -> None:
        def send_to_each() -> None:
            if not (partitions := self._cluster.partitions(self._topic)):
                raise OutageError("kafka", f"the topic {self._topic} is missing")
            for partition in partitions:
                self._add(_Unconfirmed(value, partition=partition.partition))

        self._retry(send_to_each)

    def flush(self) -> None:
        if self._unconfirmed:
            self._retry(self._confirm)

    def close(self) -> None:
        """Closes the client, and drops the messages that have not been flushed."""
        client, self._client = self._client, None
        if client is not None:
            # Its own close raises, and leaves it open, while any send is unanswered.
            client._sender.force_close()
            close_client(partial(client.close, timeout=1))

    def _add(self, message: _Unconfirmed) -> None:
        self._unconfirmed.append(message)
        self._unconfirmed_bytes += len(message.value)
        self._retry(lambda: self._start(message))
        if self._unconfirmed_bytes > _MAX_UNCONFIRMED_BYTES:
            self.flush()

    def _start(self, message: _Unconfirmed) -> None:
        with self._cluster.explained():
            if self._client is None:
                connect = partial(
                    kafka.KafkaProducer,
                    **self._cluster.access.options(),
                    acks="all",
                    allow_auto_create_topics=False,
                    max_request_size=2 * MAX_MESSAGE_BYTES,
                    batch_size=2**19,
                    linger_ms=5,
                    max_block_ms=_WAIT_SECONDS * 1000,
                    metrics_enabled=False,
                )
                self._client = within(2 * _WAIT_SECONDS, connect)
            name, partition = self._cluster.name(self._topic), message.partition
            if partition is not None and partition not in self._client.partitions_for(name):
                self.close()  # The next client asks for the topic's partitions again.
                raise OutageError("kafka", f"the topic {name} has no partition {partition} yet")
            message.future = self._client.send(name, message.value, message.key, None, partition)

    def _confirm(self) -> None:
        for message in self._unconfirmed:
            if message.future is None:
                self._start(message)
        assert self._client is not None
        with self._cluster.explained():
            # It raises on a timeout, but only logs a send that failed.
            self._client.flush(_WAIT_SECONDS)
            failed = [message for message in self._unconfirmed if not message.future.succeeded()]
            self._unconfirmed = failed
            self._unconfirmed_bytes = sum(len(message.value) for message in failed)
            if failed:
                cause = failed[0].future.exception or errors.KafkaTimeoutError(
                    "a send is unanswered"
                )
                for message in failed:
                    message.future = None
                # A producer that has failed may have lost its place in the brokers' sequence.
                self.close()
                raise cause
