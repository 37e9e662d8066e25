"""Adds and removes files and channels."""

from shotsift.api.calls.base import Calls


class IntakeCalls(Calls):
    pass
