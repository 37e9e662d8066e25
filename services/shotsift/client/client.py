"""Calls a running `shotsift serve` or `shotsift query`."""

from pathlib import Path
from typing import Self, cast

from shotsift.client.api import Api
from shotsift.client.calls.alerts import AlertCalls
from shotsift.client.calls.browse import BrowseCalls
from shotsift.client.calls.concepts import ConceptCalls
from shotsift.client.calls.export import ExportCalls
from shotsift.client.calls.intake import IntakeCalls
from shotsift.client.calls.search import SearchCalls
from shotsift.core.limits import DEFAULT_PORT


class Client(SearchCalls, BrowseCalls, ExportCalls, ConceptCalls, AlertCalls, IntakeCalls):
    """Calls a server, and raises a ShotsiftError on failure. `api` has every call, in protobuf."""

    def __init__(
        self,
        address: str = f"127.0.0.1:{DEFAULT_PORT}",
        *,
        timeout_seconds: float = 60,
        token: str = "",
        tls: bool = False,
        ca_file: Path | None = None,
    ) -> None:
        """Connects on first use. `ca_file` implies `tls`, and replaces the usual authorities."""
        # gRPC is slow to import, and a command on a local index has no use for it.
        from shotsift.client.connection import Connection

        self._connection = Connection(address, timeout_seconds, token, tls, ca_file)
        super().__init__(cast(Api, self._connection))

    def close(self) -> None:
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
