"""Errors, named by what the caller must do. Their messages are written for the user."""


class ShotsiftError(Exception):
    """Stop: going on cannot help."""


class BadInputError(ShotsiftError):
    """Set this input aside, and go on with the others."""


class RetryError(ShotsiftError):
    """Try again: the cause may pass."""


class OutageError(RetryError):
    """Try again once the server is back."""

    def __init__(self, server: str, cause: str) -> None:
        super().__init__(f"{server}: {cause}")
        self.server = server


class DeadlineError(RetryError):
    """Try again with more time."""


class StoppedError(ShotsiftError):
    """Unwind: the process is shutting down."""
