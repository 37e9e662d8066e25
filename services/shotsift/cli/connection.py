"""Opens the API, on the server that the settings name or else directly on the index."""

from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from shotsift.cli.text import say
from shotsift.client import Client
from shotsift.client.api import Api
from shotsift.client.requests import SearchOptions
from shotsift.config.groups import ClientSettings, SearchSettings
from shotsift.config.settings import Settings


def connect(settings: ClientSettings) -> Client:
    return Client(
        settings.server,
        timeout_seconds=settings.timeout,
        token=settings.token,
        tls=settings.tls,
        ca_file=settings.tls_ca,
    )


@contextmanager
def open_api(
    settings: Settings, *, create: bool = False, lags: Callable[[], dict[str, int] | None] = dict
) -> Iterator[Api]:
    if settings.server:
        with connect(settings) as client:
            yield client.api
        return
    from shotsift.app.querying import open_service
    from shotsift.app.storage import index_place

    with open_service(settings, lags, create=create, long_running=False) as service:
        if not (create or service.index.snapshot().meta):
            say(f"note: there is no index in {index_place(settings)} yet")
        yield service


def selection_options(settings: SearchSettings) -> SearchOptions:
    return {
        "banks": settings.banks,
        "drop_unmatched": settings.drop_unmatched,
        "min_similarity": settings.min_similarity,
    }


def matching_options(arguments: Namespace, settings: SearchSettings) -> SearchOptions:
    """Returns the options that decide which shots match."""
    return {
        **selection_options(settings),
        "channels": arguments.channel,
        "titles": arguments.title,
        "folders": arguments.folder,
        "since": vars(arguments).get("since"),
        "until": vars(arguments).get("until"),
        "min_confidence": arguments.min_confidence,
    }
