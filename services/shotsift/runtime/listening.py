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
class ListenOptions:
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
        return host_and_port(self.host, port)

    def answers_to(self, host_header: str) -> bool:
        """Returns whether the Host is ours. Any IP address is, since only a name can be rebound."""
        name = _name_in(host_header)
        try:
            return bool(ipaddress.ip_address(name))
        except ValueError:
            own = ("localhost", self.host.lower(), socket.gethostname().lower())
            return name in own or self.is_named(host_header)

    def is_named(self, host_and_port: str) -> bool:
        """Returns whether the host is one of `names`, whatever its port."""
        return _name_in(host_and_port) in self.names

    def admits(self, authorization: str) -> bool:
        expected = f"Bearer {self.token}".encode()
        return not self.token or hmac.compare_digest(authorization.encode(), expected)


def host_and_port(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def _name_in(host_and_port: str) -> str:
    return re.sub(r":\d*$", "", host_and_port.lower()).strip("[]")


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
