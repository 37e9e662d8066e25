"""Kafka shares the shards between query replicas."""

import socket
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial

import pytest
from deployment import eventually

from shotsift.app.membership import own_address
from shotsift.app.storage import open_kafka
from shotsift.bus.kafka_consumer import KafkaConsumer
from shotsift.bus.shard_group import ShardGroupMember, group_for, host_towards
from shotsift.core.errors import OutageError


def test_shards_are_shared_evenly_and_move_only_when_they_must(kafka, settings):
    settings = replace(settings, kafka=kafka.address, namespace=uuid.uuid4().hex)
    with ExitStack() as stack, ThreadPoolExecutor() as pool:
        cluster, members = stack.enter_context(open_kafka(settings)), {}

        def join(name):
            members[name] = ShardGroupMember(cluster, name, 60, group_for("right", has_tls=False))
            stack.callback(members[name].leave)

        def settled(shards):
            def agreed():
                first, *others = pool.map(lambda member: member.poll(shards), members.values())
                is_whole = first and len(first) == shards and {*first.values()} == {*members}
                return is_whole and all(other == first for other in others) and first

            # Well within a session, so a member that left is not merely timed out.
            return eventually(agreed, 40)

        join("[::1]:1/a"), join("b")
        two = settled(6)
        join("c")
        three = settled(6)
        assert set(Counter(three.values()).values()) == {2}
        assert all(owner in (two[shard], "c") for shard, owner in three.items())

        # One that the others could not call takes none of their shards, and serves all by itself.
        stray = ShardGroupMember(cluster, "stray", 60, group_for("wrong", has_tls=False))
        stack.callback(stray.leave)
        assert eventually(lambda: stray.poll(6), 40) == dict.fromkeys(range(6), "stray")
        assert settled(6) == three and group_for("", has_tls=True) != group_for("", has_tls=False)

        members.pop("b").leave()
        after = settled(6)
        assert all(owner in (after[shard], "b") for shard, owner in three.items())
        grown = settled(8)
        assert after.items() <= grown.items() and set(Counter(grown.values()).values()) == {4}


def test_a_leader_that_was_busy_while_its_topic_grew_takes_its_share(kafka, settings):
    settings = replace(settings, kafka=kafka.address, namespace=uuid.uuid4().hex)
    with ExitStack() as stack, ThreadPoolExecutor() as pool:
        cluster, held = stack.enter_context(open_kafka(settings)), {}
        cluster.create_topics(2)

        def member(name):
            told = partial(held.__setitem__, name)
            consumer = KafkaConsumer(cluster, "scores", "g", session_seconds=60, on_assigned=told)
            return stack.enter_context(closing(consumer))

        def poll_until(probe, *members):
            eventually(lambda: [*pool.map(lambda each: each.poll(1), members)] and probe(), 40)

        def state():
            name = cluster.name("g")
            return cluster.ask(lambda admin: admin.describe_groups([name]))[name]["group_state"]

        leader, other = member("leader"), member("other")
        poll_until(lambda: held["leader"], leader)
        poll_until(lambda: len(held["leader"]) == len(held["other"]) == 1, leader, other)
        cluster.grow("scores", 4)
        poll_until(lambda: state() != "Stable", leader)
        poll_until(lambda: state() == "Stable", other)
        poll_until(lambda: len(held["leader"]) == len(held["other"]) == 2, leader, other)


@pytest.mark.parametrize(
    ("host", "advertise", "address"),
    [
        ("127.0.0.1", "", "127.0.0.1:7"),
        ("::1", "", "[::1]:7"),
        ("localhost", "", "localhost:7"),
        ("0.0.0.0", "", "127.0.0.1:7"),
        ("::", "", "127.0.0.1:7"),
        ("0.0.0.0", "query-0.query", "query-0.query:7"),
        ("0.0.0.0", "query-0.query:9", "query-0.query:9"),
        ("::", "::1", "[::1]:7"),
        ("::", "[::1]", "[::1]:7"),
        ("::", "[::1]:9", "[::1]:9"),
    ],
)
def test_a_replica_finds_its_own_address(settings, kafka, host, advertise, address):
    settings = replace(settings, kafka=kafka.address, host=host, advertise=advertise)
    assert own_address(settings, 7) == address


def test_a_broker_out_of_reach_gives_no_address(kafka):
    unreachable = f"[::1]:{kafka.port}"
    assert host_towards(f"{unreachable}, {kafka.address}", socket.AF_INET) == "127.0.0.1"
    with pytest.raises(OutageError, match="--advertise"):
        host_towards(unreachable, socket.AF_INET)
