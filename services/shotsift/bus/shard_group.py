"""The consumer group in which Kafka shares an index's shards between the query replicas.

Its topic has a partition for each shard, and no messages. Each member's client id says how to
reach it, so the group's description is the whole routing table.
"""

import hashlib
import socket
from contextlib import suppress
from functools import partial

import kafka
from kafka import errors
from kafka.coordinator.assignors.sticky.sticky_assignor import StickyPartitionAssignor

from shotsift.bus.kafka_calls import StuckCallError, within
from shotsift.bus.kafka_cluster import KafkaCluster
from shotsift.bus.kafka_consumer import close, connect, poll_as_member
from shotsift.core.errors import OutageError

_TOPIC, _GROUP = "shards", "query"
_POLL_MILLISECONDS = 250
_CALL_SECONDS = 15


class ShardGroupMember:
    """One replica's membership. Its methods raise OutageError while Kafka is away."""

    def __init__(
        self, cluster: KafkaCluster, name: str, session_seconds: float, group: str = _GROUP
    ) -> None:
        self._group = cluster.name(group)
        self._cluster = cluster
        self._name = name
        self._session_seconds = session_seconds
        # It outlives the client, so that a replica that connects again asks for the same shards.
        self._assignor = StickyPartitionAssignor()
        self._client: kafka.KafkaConsumer | None = None
        self._is_short_of_partitions = True

    def poll(self, shards: int) -> dict[int, str] | None:
        """Takes part in the group for a moment, and then gives `owners`."""
        if self._is_short_of_partitions:
            self._cluster.ask(partial(self._create_topic, shards))
            self._cluster.grow(_TOPIC, shards)
        with self._cluster.explained():
            client = self._client or self._join()
            try:
                within(_CALL_SECONDS, partial(poll_as_member, client, _POLL_MILLISECONDS))
            except StuckCallError:
                self.leave()
                raise
        owners = self.owners()
        self._is_short_of_partitions = owners is not None and len(owners) < shards
        return owners

    def owners(self) -> dict[int, str] | None:
        """Gives the name of each shard's member, or None while the group is rebalancing."""
        name = self._group
        group = self._cluster.ask(lambda admin: admin.describe_groups([name]))[name]
        if group["group_state"] not in ("Stable", "Empty"):
            return None
        return {
            shard: member["client_id"]
            for member in group["members"]
            if member["member_assignment"]
            for topic in member["member_assignment"]["assigned_partitions"]
            for shard in topic["partitions"]
        }

    def leave(self) -> None:
        """Has the group rebalance now, rather than when the session runs out."""
        client, self._client = self._client, None
        if client is not None:
            close(client)

    def _join(self) -> kafka.KafkaConsumer:
        session = round(self._session_seconds * 1000)
        self._client = connect(
            self._cluster,
            group_id=self._group,
            client_id=self._name,
            partition_assignment_strategy=[self._assignor],
            session_timeout_ms=session,
            # A member learns of a rebalance from its next heartbeat.
            heartbeat_interval_ms=min(500, session // 4),
            max_poll_interval_ms=max(60_000, session),
            # So that the shards of a spread are assigned soon.
            metadata_max_age_ms=2_000,
        )
        self._client.subscribe([self._cluster.name(_TOPIC)])
        return self._client

    def _create_topic(self, shards: int, admin: kafka.KafkaAdminClient) -> None:
        copies = min(3, len(admin.describe_cluster()["brokers"]))
        layout = {"num_partitions": shards, "replication_factor": copies}
        with suppress(errors.TopicAlreadyExistsError):
            admin.create_topics({self._cluster.name(_TOPIC): layout}, wait_for_metadata=True)


def group_for(token: str, *, has_tls: bool) -> str:
    """Replicas that could not call each other get separate groups, each of which has every shard.

    The hash is slow, since others may read a group's name.
    """
    if not (token or has_tls):
        return _GROUP
    salt = b"shotsift tls" if has_tls else b"shotsift"
    return f"{_GROUP}-{hashlib.scrypt(token.encode(), salt=salt, n=2**14, r=8, p=1, dklen=4).hex()}"


def host_towards(servers: str, family: socket.AddressFamily) -> str:
    """Gives this machine's address on the network of Kafka's brokers. It sends nothing."""
    for server in filter(None, map(str.strip, servers.split(","))):
        host = server.rpartition(":")[0] or server
        with suppress(OSError):
            kind, *_, address = socket.getaddrinfo(host.strip("[]"), 9092, family)[0]
            with socket.socket(kind, socket.SOCK_DGRAM) as probe:
                probe.connect(address)
                return str(probe.getsockname()[0])
    raise OutageError("kafka", f"{servers}: there is no route to it; set --advertise")
