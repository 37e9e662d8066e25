"""Where a service listens, and who may call it."""

import hmac
import ipaddress
import re
import socket
from dataclasses import dataclass, field
from pathlib import Path

from shotsift.core.errors import ShotsiftError

_SHORTEST_TOKEN = 16


@dataclass(frozen=True)
class Listening:
    host: str = "127.0.0.1"
    token: str = field(default="", repr=False)
    certificate: Path | None = None
    key: Path | None = None
    names: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not _is_loopback(self.host) and len(self.token) < _SHORTEST_TOKEN:
            raise ShotsiftError(
                f"listening on {self.host} needs a token of at least {_SHORTEST_TOKEN} characters "
                "in SHOTSIFT_TOKEN"
            )
        if bool(self.certificate) != bool(self.key):
            raise ShotsiftError("TLS needs both --tls-cert and --tls-key")

    def address(self, port: int) -> str:
        return f"[{self.host}]:{port}" if ":" in self.host else f"{self.host}:{port}"

    def answers_to(self, host_header: str) -> bool:
        """Any address will do, since only a name can be pointed here by someone else."""
        name = re.sub(r":\d*$", "", host_header.lower()).strip("[]")
        try:
            return bool(ipaddress.ip_address(name))
        except ValueError:
            return name in (
                "localhost",
                self.host.lower(),
                socket.gethostname().lower(),
                *self.names,
            )

    def admits(self, authorization: str) -> bool:
        expected = f"Bearer {self.token}".encode()
        return not self.token or hmac.compare_digest(authorization.encode(), expected)


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
