"""Keeps a query replica in the consumer group that shares out the shards."""

import ipaddress
import logging
import re
import socket
import time
from contextlib import suppress

from shotsift.api.shards.addresses import ReplicaName
from shotsift.api.shards.assigned import AssignedRouting
from shotsift.app.storage import open_kafka
from shotsift.bus.shard_group import ShardGroupMember, group_for, host_towards
from shotsift.config.settings import Settings
from shotsift.core.deadline import call_within
from shotsift.core.errors import BusyError, RetryError
from shotsift.runtime.lifecycle import Lifecycle
from shotsift.runtime.listening import ListenOptions, host_and_port

_log = logging.getLogger(__name__)
_TICK_SECONDS = 0.25
_HAND_OVER_SECONDS = 8
# The other replicas read the assignment several times in this long.
_SETTLE_SECONDS = 1


def own_address(settings: Settings, port: int) -> str:
    """Gives the address at which other replicas reach this one, which listens on `port`."""
    if re.fullmatch(r"(\[.*\]|[^:]+):\d+", settings.advertise):
        return settings.advertise
    host = settings.advertise.strip("[]") or settings.host
    with suppress(ValueError):  # It is a name.
        if (address := ipaddress.ip_address(host)).is_unspecified:
            family = socket.AF_INET if address.version == 4 else socket.AF_UNSPEC
            host = host_towards(settings.kafka, family)
    return host_and_port(host, port)


def follow_group(
    settings: Settings,
    routing: AssignedRouting,
    port: int,
    listening: ListenOptions,
    lifecycle: Lifecycle,
) -> None:
    """Joins once the index has several shards, and hands its own over when told to stop."""
    aside = lifecycle.aside()  # While Kafka is away, the last assignment holds.
    while aside.retry(routing.count) == 1:
        lifecycle.set_unassigned(False)
        if lifecycle.stopping.wait(4 * _TICK_SECONDS):
            return
    name = ReplicaName(aside.retry(lambda: own_address(settings, port)), routing.key)
    _log.info("other query replicas reach this one at %s", name.address)
    group = group_for(listening.token, has_tls=bool(listening.certificate))
    with open_kafka(settings) as cluster:
        _log.info("it shares the shards with the group %s", cluster.name(group))
        member = ShardGroupMember(cluster, name.text(), settings.lease_seconds, group)
        try:
            _follow(member, routing, aside)
        finally:
            with suppress(RetryError):
                late = BusyError("Kafka is slow")
                call_within(_HAND_OVER_SECONDS, lambda: _hand_over(member, name), late, "leaving")


def _follow(member: ShardGroupMember, routing: AssignedRouting, lifecycle: Lifecycle) -> None:
    while not lifecycle.stopping.is_set():
        # A replica that waited for Redis here would hold every rebalance up.
        owners = lifecycle.retry(lambda: member.poll(routing.last_count))
        if owners:
            routing.assign({shard: ReplicaName.parse(text) for shard, text in owners.items()})
            lifecycle.set_unassigned(False)


def _hand_over(member: ShardGroupMember, name: ReplicaName) -> None:
    """Leaves the group, and returns once no other replica sends calls here."""
    member.leave()
    while (owners := member.owners()) is None or name.text() in owners.values():
        time.sleep(_TICK_SECONDS)
    if owners:
        time.sleep(_SETTLE_SECONDS)
