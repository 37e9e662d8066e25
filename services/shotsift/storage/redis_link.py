"""Runs scripts on Redis, each under a deadline, and follows it through a failover."""

import logging
import math
import time
from collections.abc import Sequence
from typing import Any

import redis
from redis import exceptions
from redis.backoff import NoBackoff
from redis.retry import Retry

from shotsift.core.errors import OutageError, ShotsiftError
from shotsift.core.secrets import without_secrets

TIMEOUT_SECONDS = 5
_LARGE_TIMEOUT_SECONDS = 30
# Callers that queued behind one that timed out get its error, rather than a wait of their own.
_FAIL_FAST_SECONDS = 1
# A reader gets no error from a primary that has been replaced, so it must dial again to find out.
_CONNECTION_SECONDS = 20

_PASSING = (
    exceptions.ConnectionError,
    exceptions.TimeoutError,
    exceptions.ReadOnlyError,
    exceptions.OutOfMemoryError,
    exceptions.ClusterError,
    exceptions.TryAgainError,
    exceptions.RedisClusterException,
)
# The client has no classes for these.
_PASSING_CODES = ("MISCONF", "BUSY", "NOREPLICAS", "UNBLOCKED")

_Client = redis.Redis | redis.RedisCluster


class RedisLink:
    """A thread-safe client that connects on first use."""

    def __init__(self, url: str) -> None:
        self._url = url
        self._clients: dict[float, _Client] = {}
        self._is_cluster: bool | None = None
        self._connected_at = time.monotonic()
        self._timed_out_at = -math.inf

    def run(
        self, script: str, key: str, arguments: Sequence[str | bytes | int], is_large: bool = False
    ) -> Any:
        """Runs a script and returns its reply. Raises OutageError if trying again may help."""
        now = time.monotonic()
        if now - self._timed_out_at < _FAIL_FAST_SECONDS:
            raise OutageError("redis", self._cause("it does not answer"))
        if now - self._connected_at > _CONNECTION_SECONDS:
            self._disconnect()
        if is_large:
            self.run("return 1", key, ())  # Only a server that answers is worth a long wait.
        try:
            client = self._client(_LARGE_TIMEOUT_SECONDS if is_large else TIMEOUT_SECONDS)
            return client.eval(script, 1, key, *arguments)
        except (redis.RedisError, exceptions.RedisClusterException, ValueError, TypeError) as error:
            # After a failover, the old primary keeps its connections and refuses their writes.
            self._disconnect()
            if time.monotonic() - now >= TIMEOUT_SECONDS:
                self._timed_out_at = time.monotonic()
            raise self._explained(error) from None

    def close(self) -> None:
        for client in self._clients.values():
            client.close()

    def _explained(self, error: Exception) -> ShotsiftError:
        cause = str(error)
        refused = isinstance(error, exceptions.AuthenticationError) or "CERTIFICATE" in cause
        if refused or not (isinstance(error, _PASSING) or cause.startswith(_PASSING_CODES)):
            return ShotsiftError(f"redis: {self._cause(cause)}")
        if isinstance(error, exceptions.OutOfMemoryError):
            cause = "it is full; raise its maxmemory"
        elif isinstance(error, exceptions.TimeoutError):
            cause = "it does not answer"
        return OutageError("redis", self._cause(cause))

    def _cause(self, text: str) -> str:
        return without_secrets(f"{self._url}: {text}")

    def _disconnect(self) -> None:
        """Drops idle connections, to find a new primary. A cluster's client does that by itself."""
        self._connected_at = time.monotonic()
        for client in list(self._clients.values()):
            if isinstance(client, redis.Redis):
                client.connection_pool.disconnect(inuse_connections=False)

    def _client(self, timeout_seconds: float) -> _Client:
        if timeout_seconds not in self._clients:
            self._clients[timeout_seconds] = self._connect(timeout_seconds)
        return self._clients[timeout_seconds]

    def _connect(self, timeout_seconds: float) -> _Client:
        options: dict[str, Any] = {
            "socket_timeout": timeout_seconds,
            "socket_connect_timeout": TIMEOUT_SECONDS,
            # The client must not repeat a commit; the caller repeats the whole transaction.
            "retry": Retry(NoBackoff(), 0),
        }
        if self._is_cluster is None:
            with redis.Redis.from_url(self._url, **options) as client:
                facts = client.info()
            self._is_cluster = bool(facts.get("cluster_enabled"))
            # While it loads that file after a restart, it says that it keeps none.
            is_durable = facts.get("aof_enabled", 1) or facts.get("loading")
            if not is_durable or "allkeys" in facts.get("maxmemory_policy", ""):
                logging.getLogger(__name__).warning(
                    "Redis may evict the index or lose it in a crash, and it would need shotsift "
                    "rebuild then; set appendonly yes and maxmemory-policy noeviction"
                )
        if self._is_cluster:
            return redis.RedisCluster.from_url(self._url, **options)
        return redis.Redis.from_url(self._url, **options)
