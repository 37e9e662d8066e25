"""What the services need from a message bus."""

from collections.abc import Mapping
from typing import NamedTuple, Protocol


class Producer(Protocol):
    def send(self, key: str, value: bytes) -> None:
        """Sends a message, blocking while too much waits. Those with one key stay in order."""

    def broadcast(self, value: bytes) -> None:
        """Sends a message that any consumer meets before it meets a later one."""

    def flush(self) -> None:
        """Returns once the bus holds all that was sent, however long an outage lasts."""


class PriorityProducer(Producer, Protocol):
    """A producer that threads can share, and in which what is sent goes before what is offered."""

    def offer(self, key: str, value: bytes, wait_seconds: float) -> bool:
        """Sends a message that can wait. Returns False if there was no room for it in time."""


class Consumer(Protocol):
    def poll(self, limit: int) -> list[bytes] | None:
        """Returns up to `limit` messages, which may be none, or None if no more will come."""

    def commit(self) -> None:
        """Says that all that was polled has been dealt with."""


class Position(NamedTuple):
    """The next offset to read, and a mark of the message before it.

    A broker that loses messages gives their offsets to new ones, and only the mark shows that.
    """

    offset: int
    mark: str = ""


class OffsetStore(Protocol):
    """A consumer's position in each partition, kept with its output so that the two agree."""

    def read(self) -> tuple[int, Mapping[int, Position]]:
        """Returns a generation, which changes if output may have been lost, and the positions."""

    def advance(self, generation: int, positions: Mapping[int, Position]) -> bool:
        """Records the positions, and returns False instead if the generation has changed."""
