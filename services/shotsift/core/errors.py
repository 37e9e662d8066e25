"""Errors, named by what the caller must do. Their messages are written for the user."""

from collections.abc import Iterable


class ShotsiftError(Exception):
    """Stop: going on cannot help."""


class BadInputError(ShotsiftError):
    """Set this input aside, and go on with the others."""


class NotFoundError(BadInputError):
    """Ask for something else: this is not in the index."""


class ExistsError(BadInputError):
    """Choose another name, or ask to replace what has this one."""


class RetryError(ShotsiftError):
    """Try again: the cause may pass."""


class OutageError(RetryError):
    """Try again once the server is back."""

    def __init__(self, server: str, cause: str) -> None:
        super().__init__(server, cause)
        self.server = server

    def __str__(self) -> str:
        return ": ".join(self.args)


class DiskFullError(OutageError):
    """Try again once there is room."""

    def __init__(self, cause: str) -> None:
        super().__init__("disk", cause)

    def __str__(self) -> str:
        return f"{self.args[1]}; make room, or run shotsift remove"


class ShardUnavailableError(RetryError):
    """Answer without these shards and say so, or try again once they have moved."""

    def __init__(self, shards: Iterable[int], cause: str) -> None:
        self.shards = tuple(sorted(shards))
        super().__init__(self.shards, cause)

    def __str__(self) -> str:
        named = ", ".join(map(str, self.shards))
        subject = f"shard {named} is" if len(self.shards) == 1 else f"shards {named} are"
        return f"{subject} unavailable: {self.args[1]}"


class BusyError(RetryError):
    """Try again soon: too much is going on."""


class DeadlineError(RetryError):
    """Try again with more time."""


class StoppedError(ShotsiftError):
    """Unwind: the process is shutting down."""
