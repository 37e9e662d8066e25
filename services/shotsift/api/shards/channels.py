"""Opens the gRPC channel from one query replica to another."""

from pathlib import Path

import grpc

from shotsift.api.shards.addresses import PING_MILLISECONDS
from shotsift.api.shards.event_loop import submit
from shotsift.core.textfile import read_text
from shotsift.runtime.listening import ListenOptions

_SILENCE_MILLISECONDS = 2_000
_OPTIONS = [
    ("grpc.max_receive_message_length", 256 * 2**20),
    # gRPC answers pings outside Python, so they tell a frozen replica from one that is only busy.
    ("grpc.keepalive_time_ms", PING_MILLISECONDS),
    ("grpc.keepalive_timeout_ms", _SILENCE_MILLISECONDS),
    ("grpc.http2.ping_timeout_ms", _SILENCE_MILLISECONDS),
    ("grpc.http2.max_pings_without_data", 0),
    # Despite its name, this is how long a connection may take. After that, calls fail at once.
    ("grpc.min_reconnect_backoff_ms", _SILENCE_MILLISECONDS),
    ("grpc.initial_reconnect_backoff_ms", 200),
    ("grpc.max_reconnect_backoff_ms", 1_000),
    # A new replica at an old address must not inherit a failing connection.
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.enable_http_proxy", 0),
]


def open_channel(
    address: str, listening: ListenOptions, authority: Path | None
) -> grpc.aio.Channel:
    """Uses TLS if this replica listens with it.

    With `authority`, the other needs a certificate from it for that address. Without, it needs
    the same certificate as this one, or one with its name from an issuer in the same file.
    """
    return submit(_channel(address, listening, authority)).result()


async def _channel(
    address: str, listening: ListenOptions, authority: Path | None
) -> grpc.aio.Channel:
    """A channel belongs to the event loop on which it is made."""
    if not listening.certificate:
        return grpc.aio.insecure_channel(address, _OPTIONS)
    trusted = read_text(authority or listening.certificate).encode()
    naming = [] if authority else [("grpc.ssl_target_name_override", _name_in(trusted))]
    credentials = grpc.ssl_channel_credentials(trusted)
    return grpc.aio.secure_channel(address, credentials, [*_OPTIONS, *naming])


def _name_in(certificate: bytes) -> str:
    """Gives a name for which the certificate is valid."""
    from cryptography import x509

    leaf = x509.load_pem_x509_certificates(certificate)[0]
    names = [
        str(name.value)
        for extension in leaf.extensions
        if isinstance(extension.value, x509.SubjectAlternativeName)
        for name in extension.value
        if isinstance(name, x509.DNSName | x509.IPAddress)
    ]
    names += [str(name.value) for name in leaf.subject.get_attributes_for_oid(x509.OID_COMMON_NAME)]
    return next(iter(names), "").replace("*", "replica")
