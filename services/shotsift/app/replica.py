"""Makes a query service one of several replicas, which share the shards between them."""

from collections.abc import Callable
from functools import partial
from typing import Any

from shotsift.api.grpc_peers import PeerCalls
from shotsift.api.service import QueryService
from shotsift.api.shards.addresses import ReplicaName, new_key
from shotsift.api.shards.assigned import AssignedRouting
from shotsift.api.shards.channels import open_channel
from shotsift.api.shards.peers import RemotePeer
from shotsift.api.shards.routing import LocalRouting, OpenShard
from shotsift.app.membership import follow_group
from shotsift.config.settings import Settings
from shotsift.runtime import metrics
from shotsift.runtime.lifecycle import Lifecycle
from shotsift.runtime.listening import ListenOptions

_CHECK_SECONDS = 2


class Replica:
    """Call `route` first. Without Kafka, a replica stands alone and serves every shard."""

    def __init__(self, settings: Settings, listening: ListenOptions, lifecycle: Lifecycle) -> None:
        self._settings = settings
        self._listening = listening
        self._lifecycle = lifecycle
        self._routing: AssignedRouting | None = None

    def route(self, home: QueryService, open_shard: OpenShard) -> LocalRouting:
        if not self._settings.kafka:
            return LocalRouting(home, open_shard)
        self._lifecycle.set_unassigned(True)
        self._routing = AssignedRouting(home, open_shard, new_key(), self._connect)
        return self._routing

    def calls(self) -> Any:
        """Gives the gRPC handler for the other replicas' calls."""
        return self._routing and PeerCalls(self._routing, self._routing.key).handler()

    def tasks(self, address: str) -> dict[str, Callable[[], None]]:
        """Takes the address on which it listens. Each task runs until it is told to stop."""
        if not self._routing:
            return {}
        port = int(address.rpartition(":")[2])
        return {
            "group": partial(
                follow_group, self._settings, self._routing, port, self._listening, self._lifecycle
            ),
            "shards": partial(_look_after_shards, self._routing, self._lifecycle.aside()),
        }

    def _connect(self, name: ReplicaName) -> RemotePeer:
        channel = open_channel(name.address, self._listening, self._settings.tls_ca)
        return RemotePeer(name, channel, self._listening.token)


def _look_after_shards(routing: AssignedRouting, lifecycle: Lifecycle) -> None:
    """Lets go of the shards that it has lost, and reports those that it cannot reach."""
    while not lifecycle.stopping.wait(_CHECK_SECONDS):
        lifecycle.retry(routing.release_idle)
        metrics.SHARDS_MISSING.set(len(lifecycle.retry(routing.unreachable)))
