"""Errors, named by what the caller must do. Their messages are written for the user."""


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


class BusyError(RetryError):
    """Try again soon: too much is going on."""


class DeadlineError(RetryError):
    """Try again with more time."""


class StoppedError(ShotsiftError):
    """Unwind: the process is shutting down."""
