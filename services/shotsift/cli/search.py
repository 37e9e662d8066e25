"""shotsift search"""

import time
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from shotsift.app.searching import make_engine
from shotsift.app.settings import Settings
from shotsift.app.storage import index_place, open_index
from shotsift.cli.hits import print_hits
from shotsift.cli.remote import connect
from shotsift.cli.text import printable, say
from shotsift.client import Results
from shotsift.client.requests import search_request
from shotsift.core.errors import BadInputError
from shotsift.core.limits import DEFAULT_RESULTS, RUN_DEPTH
from shotsift.evaluation.runs import TopicResult, xml_run
from shotsift.evaluation.topics import read_topics


def run(arguments: Namespace, settings: Settings) -> int:
    if bool(arguments.query) == bool(arguments.topics):
        raise BadInputError("give either a query or --topics FILE")
    is_run = arguments.format in ("trec", "xml")
    if is_run and not arguments.topics:
        raise BadInputError(f"--format {arguments.format} needs --topics FILE")
    topics = read_topics(arguments.topics) if arguments.topics else {"": " ".join(arguments.query)}
    failed, answers, name = False, {}, printable(arguments.run_name) or "shotsift"
    with searcher(settings) as service:
        for topic, query in topics.items():
            label, started = f"topic {topic}: " if topic else "", time.monotonic()
            try:
                request = search_request(
                    query,
                    fusion=settings.fusion,
                    weights=settings.weights,
                    limit=settings.limit or (RUN_DEPTH if is_run else DEFAULT_RESULTS),
                    channels=arguments.channel,
                    folders=arguments.folder,
                    since=arguments.since,
                    until=arguments.until,
                    **selection_options(settings),
                )
                results = Results.from_response(service.send(request))
            except BadInputError as error:
                say(f"error: {label}{error}", lines=True)
                failed = True
                continue
            if arguments.format == "xml":
                shot_ids = [hit.shot_id for hit in results.hits]
                answers[topic] = TopicResult(shot_ids, time.monotonic() - started)
            else:
                print_hits(results, arguments.format, topic, name)
            for note in results.notes or ([] if results.hits else ["no shot passes the filters"]):
                say(f"note: {label}{note}")
    if arguments.format == "xml":
        print(xml_run(answers, participant=name, description=f"shotsift, {settings.fusion}"))
    return int(failed)


def selection_options(settings: Settings) -> dict[str, Any]:
    return {name: getattr(settings, name) for name in ("banks", "drop_unmatched", "min_similarity")}


@contextmanager
def searcher(settings: Settings) -> Iterator[Any]:
    if settings.server:
        with connect(settings) as client:
            yield client
    else:
        with open_index(settings) as index:
            if not index.snapshot().meta:
                say(f"note: there is no index in {index_place(settings)} yet")
            yield make_engine(settings, index)
