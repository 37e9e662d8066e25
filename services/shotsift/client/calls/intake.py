"""Adds and removes files and channels."""

from shotsift.client.calls.base import Calls


class IntakeCalls(Calls):
    pass
