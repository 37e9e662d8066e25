"""The hosts that a request may name, and the kinds of feed that can be held to them."""

import re
from collections.abc import Iterable
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from shotsift.core.errors import BadInputError

# RTSP goes wherever its server sends it, and RTP listens to anyone. Neither asks first.
_DEFAULT_PORTS = {"http": 80, "https": 443, "rtmp": 1935, "rtmps": 443, "tcp": 0, "udp": 0}
# FFmpeg would cut a longer name short, and so reach another host.
_HOST = r"(?P<host>[a-z0-9_.-]{1,253}|\[[0-9a-f:.]{2,45}\])(?::(?P<port>[0-9]{1,5}))?"
# Only the spellings that Python's libraries and FFmpeg all split in the same way.
_ADDRESS = re.compile(
    rf"(?P<scheme>[a-z]+)://(?:[\w.~%!$&'()*+,;=:-]*@)?{_HOST}(?P<rest>[/?#][^\0-\x1f\x7f]*)?",
    re.ASCII | re.IGNORECASE,
)
_RULE = re.compile(rf"(?P<below>\*\.(?=.*[a-z]))?{_HOST}")
_MAX_PORT = 65_535


class AllowedHosts:
    """Takes rules like tv.example.org, *.example.org, 10.0.0.5:8080 and 239.1.0.0/16.

    It raises ValueError for any other. A rule with no port allows every port.
    """

    def __init__(self, rules: Iterable[str]) -> None:
        self.names = [*rules]
        self._networks = [ip_network(rule) for rule in self.names if "/" in rule]
        self._rules = [_read_rule(rule) for rule in self.names if "/" not in rule]

    def holds(self, address: str) -> bool:
        try:
            self.check(address)
        except BadInputError:
            return False
        return True

    def check(self, address: str) -> None:
        """Raises BadInputError unless it is allowed. The error holds no secret of the address."""
        if not self.names:
            raise BadInputError("no host is allowed; the operator can set --allow-hosts")
        parts = _ADDRESS.fullmatch(address)
        if not parts or not 0 < int(parts["port"] or 1) <= _MAX_PORT:
            raise BadInputError(
                "an address must be like https://host:port/path, with any password percent-encoded"
            )
        scheme, host = parts["scheme"].lower(), _plain(parts["host"])
        if scheme not in _DEFAULT_PORTS:
            raise BadInputError(
                f"a request may name only {', '.join(_DEFAULT_PORTS)} feeds; "
                "the operator can put others in the channel list"
            )
        number, port = _number(host), int(parts["port"] or _DEFAULT_PORTS[scheme])
        # Their options would have FFmpeg listen, or use other addresses.
        if not _DEFAULT_PORTS[scheme] and not (port and parts["rest"] in (None, "/")):
            raise BadInputError(f"a request must give it as {scheme}://host:port, with no options")
        if scheme == "udp" and not (number and number.is_multicast):
            raise BadInputError(
                "a request may name a udp:// feed only by its multicast group, "
                "as any other would listen to every sender"
            )
        if number and any(number in network for network in self._networks):
            return
        ports = {
            allowed
            for name, allowed in self._rules
            if host == name or (name.startswith(".") and host.endswith(name) and not number)
        }
        if not ports & {0, port}:
            raise BadInputError(
                f"the host {host} is not allowed" + (" on that port" if ports else "")
            )


def _read_rule(rule: str) -> tuple[str, int]:
    """Gives the host, with a dot first if it stands for those below it, and the port or 0."""
    parts = _RULE.fullmatch(rule)
    if not parts or rule.startswith(".") or not 0 < int(parts["port"] or 1) <= _MAX_PORT:
        raise ValueError(rule)
    return ("." if parts["below"] else "") + _plain(parts["host"]), int(parts["port"] or 0)


def _plain(host: str) -> str:
    return str(_number(host.strip("[]")) or host.lower())


def _number(host: str) -> IPv4Address | IPv6Address | None:
    with suppress(ValueError):
        return ip_address(host)
    return None
