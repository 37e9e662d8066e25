"""Stores, lists and replays dead letters: messages that a service could not process."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing

from kafka import TopicPartition

from shotsift.bus.kafka_cluster import DEAD_LETTERS, KafkaCluster
from shotsift.bus.kafka_consumer import read_spans
from shotsift.bus.kafka_producer import KafkaProducer
from shotsift.runtime.lifecycle import Lifecycle
from shotsift.runtime.loop import REPLAY_MARK, Reject
from shotsift.v1.pipeline_pb2 import DeadLetter


class DeadLetters:
    def __init__(self, cluster: KafkaCluster, lifecycle: Lifecycle) -> None:
        self._cluster = cluster
        self._lifecycle = lifecycle
        self._output = KafkaProducer(cluster, DEAD_LETTERS, lifecycle.retry)

    def set_aside(self, topic: str, rejects: Sequence[Reject]) -> None:
        for value, reason in rejects:
            letter = DeadLetter(
                topic=topic, value=value.removesuffix(REPLAY_MARK), reason=reason[:1000]
            )
            letter.set_aside_at.GetCurrentTime()
            self._output.send(topic, letter.SerializeToString())
            logging.getLogger(__name__).error("dead letter from %s: %s", topic, letter.reason)
        self._output.flush()

    def read(self) -> Iterator[DeadLetter]:
        return self._read(self._cluster.spans(DEAD_LETTERS))

    def replay(self) -> int:
        """Sends each dead letter back to its topic, and only then deletes it. Returns how many."""
        spans = self._cluster.spans(DEAD_LETTERS)
        outputs: dict[str, KafkaProducer] = {}
        with ExitStack() as stack:
            for letter in self._read(spans):
                if (topic := letter.topic) not in outputs:
                    output = KafkaProducer(self._cluster, topic, self._lifecycle.retry)
                    outputs[topic] = stack.enter_context(closing(output))
                # One key, so that a registration stays ahead of the scores that need it.
                outputs[topic].send("replay", letter.value + REPLAY_MARK)
            for output in outputs.values():
                output.flush()
        return self._forget(spans)

    def discard(self) -> int:
        return self._forget(self._cluster.spans(DEAD_LETTERS))

    def _forget(self, spans: Mapping[TopicPartition, range]) -> int:
        if count := sum(map(len, spans.values())):
            self._cluster.forget({partition: span.stop for partition, span in spans.items()})
        return count

    def close(self) -> None:
        self._output.close()

    def _read(self, spans: Mapping[TopicPartition, range]) -> Iterator[DeadLetter]:
        for values in read_spans(self._cluster, spans, limit=64):
            yield from map(DeadLetter.FromString, values)
