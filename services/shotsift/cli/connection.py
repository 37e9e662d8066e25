"""Opens the API, on the server that the settings name or else directly on the index."""

from argparse import Namespace
from collections.abc import Iterator
from contextlib import closing, contextmanager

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
def open_api(settings: Settings, *, create: bool = False) -> Iterator[Api]:
    if settings.server:
        with connect(settings) as client:
            yield client.api
        return
    from shotsift.app.querying import make_engine, make_service
    from shotsift.app.storage import index_place, open_index

    with open_index(settings, create=create) as index:
        if not (create or index.snapshot().meta):
            say(f"note: there is no index in {index_place(settings)} yet")
        engine = make_engine(settings, index, long_running=False)
        with closing(make_service(settings, index, engine, dict)) as query_service:
            yield query_service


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
