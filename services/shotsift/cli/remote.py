"""Connects to the server that the settings name."""

from shotsift.app.settings import Settings
from shotsift.client import Client


def connect(settings: Settings) -> Client:
    return Client(
        settings.server,
        timeout_seconds=settings.timeout,
        token=settings.token,
        tls=settings.tls,
        ca_file=settings.tls_ca,
    )
