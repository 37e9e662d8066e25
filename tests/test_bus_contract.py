"""What every bus must do, and what only Kafka can get wrong."""

import threading
from contextlib import closing

import pytest
from deployment import eventually

from shotsift.app.storage import open_kafka
from shotsift.bus.interface import Position
from shotsift.bus.kafka_cluster import FRAMES, MAX_MESSAGE_BYTES
from shotsift.bus.kafka_consumer import KafkaConsumer
from shotsift.bus.kafka_producer import KafkaProducer
from shotsift.bus.memory import MemoryTopic
from shotsift.core.errors import StoppedError
from shotsift.runtime.lifecycle import Lifecycle


@pytest.fixture
def cluster(deployment):
    with open_kafka(deployment.settings) as cluster:
        Lifecycle().retry(lambda: cluster.create_topics(4))
        yield cluster


@pytest.fixture
def producer(cluster):
    with closing(KafkaProducer(cluster, FRAMES, Lifecycle().retry)) as producer:
        yield producer


def join(cluster, group="readers", **options):
    return closing(KafkaConsumer(cluster, FRAMES, group, session_seconds=6, **options))


@pytest.fixture(params=["memory", "kafka"])
def ends(request):
    if request.param == "memory":
        yield (MemoryTopic(1000),) * 2
    else:
        with join(request.getfixturevalue("cluster")) as consumer:
            yield request.getfixturevalue("producer"), consumer


def take(consumer, count, limit=7):
    values = []

    def enough():
        batch = consumer.poll(min(limit, count - len(values)))
        assert len(batch) <= limit
        values.extend(batch)
        return len(values) >= count

    eventually(enough, 60)
    return values


def send(producer, numbers):
    for number in numbers:
        producer.send(str(number % 10), b"%d" % number)
    producer.flush()


def test_each_message_comes_once_and_a_keys_come_in_order(ends):
    producer, consumer = ends
    send(producer, range(100))
    numbers = [int(value) for value in take(consumer, 100)]
    consumer.commit()
    assert sorted(numbers, key=lambda n: n % 10) == sorted(range(100), key=lambda n: n % 10)


def test_a_broadcast_comes_before_what_follows_it(ends):
    producer, consumer = ends
    producer.broadcast(b"first")
    send(producer, range(20))
    assert take(consumer, 1) == [b"first"]


def test_the_largest_message(ends):
    producer, consumer = ends
    producer.send("key", bytes(MAX_MESSAGE_BYTES))
    producer.flush()
    assert take(consumer, 1) == [bytes(MAX_MESSAGE_BYTES)]


def test_a_full_topic_in_memory_waits_until_it_is_aborted():
    topic = MemoryTopic(1)
    topic.send("", b"1")
    threading.Timer(0.05, topic.abort).start()
    with pytest.raises(StoppedError):
        topic.send("", b"2")


def test_only_what_was_committed_is_passed_over(cluster, producer):
    send(producer, range(30))
    with join(cluster) as first:
        committed = take(first, 10)
        first.commit()
        take(first, 10)
    assert cluster.lag(FRAMES, "readers") == 20
    with join(cluster) as second:
        assert sorted(map(int, committed + take(second, 20))) == [*range(30)]
    with join(cluster, "others") as other:
        assert len(take(other, 30)) == 30


def test_messages_that_expired_unread_are_reported(cluster, producer):
    send(producer, range(10))
    with join(cluster) as consumer:
        take(consumer, 10)
        consumer.commit()
    send(producer, range(10, 25))
    cluster.forget({partition: held.stop for partition, held in cluster.spans(FRAMES).items()})
    send(producer, [99])
    expired = []
    with join(cluster, on_expired=expired.append) as consumer:
        assert take(consumer, 1) == [b"99"]
    assert sum(expired) == 15


def test_a_new_group_can_count_what_expired_before_it(cluster, producer):
    send(producer, range(5))
    cluster.forget({partition: held.stop for partition, held in cluster.spans(FRAMES).items()})
    send(producer, [99])
    expired = []
    with join(cluster, needs_all=True, on_expired=expired.append) as consumer:
        assert take(consumer, 1) == [b"99"]
    assert sum(expired) == 5


class OffsetStore:
    def __init__(self):
        self.generation, self.offsets = 0, {}

    def read(self):
        return self.generation, self.offsets

    def advance(self, generation, offsets):
        if generation == self.generation:
            self.offsets |= offsets
        return generation == self.generation


def test_an_offset_store_that_falls_back_brings_messages_again(cluster, producer):
    offset_store = OffsetStore()
    with join(cluster, offset_store=offset_store) as consumer:
        send(producer, range(10))
        take(consumer, 10), consumer.commit()
        earlier = dict(offset_store.offsets)
        send(producer, range(10, 20))
        take(consumer, 10), consumer.commit()
        send(producer, [20])
        take(consumer, 1)

        offset_store.generation, offset_store.offsets = 1, dict(earlier)
        consumer.commit()
        assert offset_store.offsets == earlier
        assert sorted(map(int, take(consumer, 11))) == [*range(10, 21)]


def test_offsets_that_a_broker_has_given_to_new_messages_are_read_again(cluster, producer):
    send(producer, range(40))
    offset_store = OffsetStore()
    offset_store.offsets = {
        partition: Position(2, "a message that was lost") for partition in range(4)
    }
    with join(cluster, offset_store=offset_store) as consumer:
        assert sorted(map(int, take(consumer, 40))) == [*range(40)]
