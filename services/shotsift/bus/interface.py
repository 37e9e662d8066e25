"""What the services need from a message bus."""

from typing import Protocol


class Producer(Protocol):
    def send(self, key: str, value: bytes) -> None:
        """Blocks while the topic is full. Messages with one key stay in order."""

    def flush(self) -> None:
        """Returns once the bus holds all that was sent."""

    def close(self) -> None:
        """Says that this producer will send no more."""


class Consumer(Protocol):
    def poll(self, limit: int) -> list[bytes] | None:
        """Waits for up to `limit` messages. None means that no more will ever come."""

    def commit(self) -> None:
        """Says that all that was polled has been dealt with."""
