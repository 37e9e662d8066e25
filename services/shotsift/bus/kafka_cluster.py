"""A Kafka cluster as shotsift uses it: how to reach it, its topics, and their lag."""

import logging
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from kafka import KafkaAdminClient, OffsetSpec, TopicPartition, errors

from shotsift.bus.interface import Position
from shotsift.bus.kafka_calls import close_client, within
from shotsift.core.errors import OutageError, ShotsiftError

FRAMES, SCORES, DEAD_LETTERS = "frames", "scores", "dead-letters"
# By the consumer group that reads each.
TEXT_TOPICS = {"speech": "sound", "screen-text": "screens"}
# Ten frames of pure noise take 1.3 MB.
MAX_MESSAGE_BYTES = 4 * 2**20
_DAY_MILLISECONDS = 86_400_000
_KEPT_DAYS = {FRAMES: 3, SCORES: 7, DEAD_LETTERS: 30} | dict.fromkeys(TEXT_TOPICS.values(), 3)
_REQUEST_MILLISECONDS = 10_000
# Longer than the timeout above, since a client that is closed while it times out logs a traceback.
_ADMIN_SECONDS = 12
_REFUSALS = (
    errors.AuthorizationError,
    errors.SaslAuthenticationFailedError,
    errors.UnsupportedSaslMechanismError,
    errors.KafkaConfigurationError,
    errors.InvalidTopicError,
    errors.InvalidSessionTimeoutError,
    errors.MessageSizeTooLargeError,
    errors.PolicyViolationError,
)

T = TypeVar("T")


@dataclass(frozen=True)
class KafkaAccess:
    servers: str
    tls: bool = False
    ca_file: Path | None = None
    mechanism: str = ""
    user: str = ""
    password: str = field(default="", repr=False)

    def options(self) -> dict[str, Any]:
        options: dict[str, Any] = {
            "bootstrap_servers": [server.strip() for server in self.servers.split(",")],
            "bootstrap_timeout_ms": 5_000,
            "reconnect_backoff_max_ms": 2_000,
            "security_protocol": "SASL_" * bool(self.user) + ("SSL" if self.tls else "PLAINTEXT"),
            "ssl_cafile": self.ca_file and str(self.ca_file),
        }
        if self.user:
            options["sasl_mechanism"] = self.mechanism.upper()
            options["sasl_plain_username"] = self.user
            options["sasl_plain_password"] = self.password
        return options


def unread(held: range, position: Position | None) -> range:
    """Returns the offsets left to read. A position past the end predates a loss, so all are."""
    is_inside = position is not None and held.start <= position.offset <= held.stop
    return range(position.offset, held.stop) if position and is_inside else held


def _lag(done: Mapping[int, Position], spans: Mapping[TopicPartition, range]) -> int:
    return sum(len(unread(held, done.get(p.partition))) for p, held in spans.items())


@contextmanager
def _raising_refusals() -> Iterator[None]:
    """Raises a wrong password or certificate, which kafka-python would log and then time out on."""
    refusals = []

    def note(record: logging.LogRecord) -> bool:
        for cause in record.args or ():
            if isinstance(cause, _REFUSALS) or "CERTIFICATE_VERIFY_FAILED" in str(cause):
                refusals.append(cause)
        return False

    log = logging.getLogger("kafka.net.manager")
    log.addFilter(note)
    log.setLevel(logging.WARNING)
    try:
        yield
    except errors.KafkaTimeoutError as error:
        if refusals:
            raise errors.KafkaConfigurationError(refusals[-1]) from error
        raise
    finally:
        log.setLevel(logging.NOTSET)
        log.removeFilter(note)


class KafkaCluster:
    """A thread-safe admin client, which connects on first use and again after an outage."""

    def __init__(self, access: KafkaAccess, namespace: str) -> None:
        self.access = access
        self._namespace = namespace
        self._lock = threading.Lock()
        self._client: KafkaAdminClient | None = None

    def name(self, short_name: str) -> str:
        """Returns the full name of a topic or a consumer group."""
        return f"{self._namespace}.{short_name}"

    def create_topics(self, partitions: int) -> None:
        """Creates the topics that are missing, and leaves the others as they are."""

        def create(admin: KafkaAdminClient) -> None:
            replicas = min(3, len(admin.describe_cluster()["brokers"]))
            existing = set(admin.list_topics())
            for topic, days in _KEPT_DAYS.items():
                configs = {
                    "retention.ms": days * _DAY_MILLISECONDS,
                    "retention.bytes": -1,
                    "segment.ms": _DAY_MILLISECONDS // 4,
                    # A dead letter holds a whole message and more.
                    "max.message.bytes": 2 * MAX_MESSAGE_BYTES,
                    "min.insync.replicas": max(1, replicas - 1),
                }
                if replicas == 1:
                    # With no other copy, only the disk keeps a message through a power cut.
                    configs["flush.messages"] = 1
                layout = {
                    "num_partitions": 1 if topic == DEAD_LETTERS else partitions,
                    "replication_factor": replicas,
                    "configs": {name: str(value) for name, value in configs.items()},
                }
                if self.name(topic) not in existing:
                    with suppress(errors.TopicAlreadyExistsError):
                        admin.create_topics({self.name(topic): layout}, wait_for_metadata=True)

        self.ask(create)

    def grow(self, topic: str, partitions: int) -> None:
        """Adds partitions to a topic that has fewer."""

        def add(admin: KafkaAdminClient) -> None:
            with suppress(errors.InvalidPartitionsError):  # Another service has just done it.
                admin.create_partitions({self.name(topic): partitions})

        if len(self.partitions(topic)) < partitions:
            self.ask(add)

    def partitions(self, topic: str) -> list[TopicPartition]:
        (found,) = self.ask(lambda admin: admin.describe_topics([self.name(topic)]))
        if found["error_code"] not in (0, errors.UnknownTopicOrPartitionError.errno):
            with self.explained():
                raise errors.for_code(found["error_code"])
        numbers = sorted(partition["partition_index"] for partition in found["partitions"])
        return [TopicPartition(self.name(topic), number) for number in numbers]

    def spans(self, topic: str) -> dict[TopicPartition, range]:
        """Returns the offsets that each partition holds now."""
        partitions = self.partitions(topic)
        if not partitions:
            return {}
        first, end = self.ask(
            lambda admin: [
                admin.list_partition_offsets(dict.fromkeys(partitions, spec))
                for spec in (OffsetSpec.EARLIEST, OffsetSpec.LATEST)
            ]
        )
        return {part: range(first[part].offset, end[part].offset) for part in partitions}

    def committed(self, group: str) -> Mapping[int, Position]:
        name = self.name(group)
        offsets = self.ask(lambda admin: admin.list_group_offsets(name))[name]
        return {p.partition: Position(at.offset, at.metadata or "") for p, at in offsets.items()}

    def lag(self, topic: str, group: str) -> int:
        """Returns how many messages the group has yet to commit."""
        return _lag(self.committed(group), self.spans(topic))

    def text_lags(self) -> dict[str, int]:
        """Returns the lag of each extractor of text that has ever been sent anything."""
        spans = {group: self.spans(topic) for group, topic in TEXT_TOPICS.items()}
        used = (group for group in spans if any(held.stop for held in spans[group].values()))
        return {group: _lag(self.committed(group), spans[group]) for group in used}

    def extractor_lags(self) -> dict[str, int]:
        """Returns the lag of each kind of extractor that has run, or else of the default kind."""
        prefix = self.name("")
        names = [group["group_id"] for group in self.ask(lambda admin: admin.list_groups())]
        groups = [
            name.removeprefix(prefix) for name in names if name.startswith(prefix + "extractor")
        ]
        return {group: self.lag(FRAMES, group) for group in groups or ["extractor"]}

    def forget(self, before: Mapping[TopicPartition, int]) -> None:
        """Deletes the messages before these offsets."""
        self.ask(lambda admin: admin.delete_records(dict(before)))

    def close(self) -> None:
        """Closes the client at once. A call that another thread is making then fails."""
        client, self._client = self._client, None
        if client is not None:
            close_client(client.close)

    @contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except _REFUSALS as error:
            raise ShotsiftError(f"kafka: {self.access.servers}: {error}") from error
        except errors.KafkaError as error:
            raise OutageError("kafka", f"{self.access.servers}: {error}") from error
        except (OSError, ValueError) as error:
            raise ShotsiftError(f"kafka: {self.access.servers}: {error}") from error

    def ask(self, call: Callable[[KafkaAdminClient], T]) -> T:
        """Makes calls on the admin client, one thread at a time and within a time limit."""
        if not self._lock.acquire(timeout=_ADMIN_SECONDS):
            raise OutageError("kafka", f"{self.access.servers}: an earlier call is unanswered")
        try:
            with self.explained():
                client = self._client = self._client or self._connect()
                try:
                    return within(_ADMIN_SECONDS, partial(call, client))
                except errors.KafkaError:
                    self.close()
                    raise
        finally:
            self._lock.release()

    def _connect(self) -> KafkaAdminClient:
        options = self.access.options() | {"request_timeout_ms": _REQUEST_MILLISECONDS}
        with _raising_refusals():
            return within(_ADMIN_SECONDS, partial(KafkaAdminClient, **options))
