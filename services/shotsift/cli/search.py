"""shotsift search"""

from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from shotsift.app.encoders import PhraseVectors
from shotsift.app.settings import Settings
from shotsift.app.storage import index_place, open_index
from shotsift.cli.hits import print_hits
from shotsift.cli.remote import connect
from shotsift.cli.text import say
from shotsift.cli.topics import read_topics
from shotsift.client import Results
from shotsift.client.requests import search_request
from shotsift.core.errors import BadInputError
from shotsift.query.engine import SearchEngine
from shotsift.v1.query_pb2 import SearchRequest, SearchResponse


def run(arguments: Namespace, settings: Settings) -> int:
    if bool(arguments.query) == bool(arguments.topics):
        raise BadInputError("give either a query or --topics FILE")
    if arguments.format == "trec" and not arguments.topics:
        raise BadInputError("--format trec needs --topics FILE")
    topics = read_topics(arguments.topics) if arguments.topics else {"": " ".join(arguments.query)}
    failed = False
    with searcher(settings) as search:
        for topic, query in topics.items():
            label = f"topic {topic}: " if topic else ""
            try:
                request = search_request(
                    query,
                    fusion=settings.fusion,
                    weights=settings.weights,
                    limit=settings.limit,
                    channels=arguments.channel,
                    folders=arguments.folder,
                    since=arguments.since,
                    until=arguments.until,
                )
                results = Results.from_response(search(request))
            except BadInputError as error:
                say(f"error: {label}{error}", lines=True)
                failed = True
                continue
            print_hits(results, arguments.format, topic)
            for note in results.notes or ([] if results.hits else ["no shot passes the filters"]):
                say(f"note: {label}{note}")
    return int(failed)


@contextmanager
def searcher(settings: Settings) -> Iterator[Callable[[SearchRequest], SearchResponse]]:
    if settings.server:
        with connect(settings) as client:
            yield client.send
    else:
        with open_index(settings) as index:
            if not index.snapshot().meta:
                say(f"note: there is no index in {index_place(settings)} yet")
            yield SearchEngine(index, PhraseVectors(settings).encode).search
