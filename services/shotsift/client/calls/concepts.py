"""Looks concepts up, and trains them."""

from shotsift.client.calls.base import Calls


class ConceptCalls(Calls):
    pass
