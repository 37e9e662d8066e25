"""Errors, named by what the caller must do. Their messages are written for the user."""


class ShotsiftError(Exception):
    """Stop: going on cannot help."""


class BadInputError(ShotsiftError):
    """Set this input aside, and go on with the others."""


class RetryError(ShotsiftError):
    """Try again: the cause may pass."""


class DeadlineError(RetryError):
    """Try again with more time."""


class StoppedError(ShotsiftError):
    """Unwind: the process is shutting down."""
