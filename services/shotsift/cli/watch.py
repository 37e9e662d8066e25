"""Manages the standing queries, and prints their alerts."""

import threading
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from shotsift.cli.connection import matching_options, open_api
from shotsift.cli.hits import look_cell, place_cells, quote_cell
from shotsift.cli.options import (
    ALERTS,
    LOOKING,
    QUERYING,
    SELECTION,
    add_json,
    add_query,
    add_settings,
)
from shotsift.cli.text import print_table, printable, say
from shotsift.client import Alert
from shotsift.client.api import Api
from shotsift.client.plain import to_json
from shotsift.client.requests import search_request
from shotsift.client.streams import follow_alerts
from shotsift.config.settings import Settings
from shotsift.core.errors import BadInputError, NotFoundError
from shotsift.core.limits import GOOD_MATCH
from shotsift.core.records import query_key
from shotsift.v1 import query_pb2 as pb

EXAMPLES = """
shotsift watch 'fire and building' --name fires --channel news
shotsift watch --list
shotsift watch --remove fires
"""


def add_arguments(parser: ArgumentParser) -> None:
    add_query(parser, "*")
    parser.add_argument("--name", default="", help="the name of the query to save or follow")
    parser.add_argument("--after", type=_alert_id, metavar="ID", help="go on after this alert")
    actions = parser.add_mutually_exclusive_group()
    actions.add_argument("--save", action="store_true", help="only save the query")
    actions.add_argument("--list", action="store_true", help="list the standing queries")
    actions.add_argument("--remove", metavar="NAME", help="delete a standing query")
    add_json(parser, "print an object a line")
    add_settings(parser, *SELECTION, "word_vectors", *ALERTS, *LOOKING, *QUERYING)


def run(arguments: Namespace, settings: Settings) -> int:
    query, name = " ".join(arguments.query), printable(arguments.name)
    if not query and (arguments.channel or arguments.folder or arguments.save):
        raise BadInputError("--channel, --folder and --save need a query")
    if (settings.server or arguments.save) and vars(arguments).keys() & ALERTS:
        raise BadInputError(
            "--check-alerts and --look-wait-seconds belong to whatever raises the alerts, and not "
            "to a query; give them to shotsift serve or shotsift query"
        )
    if arguments.list or arguments.remove:
        if query:
            raise BadInputError("--list and --remove take no query")
        with open_api(settings) as api:
            if arguments.remove:
                api.DeleteQuery(pb.DeleteQueryRequest(name=printable(arguments.remove)))
            else:
                _print_queries(api.ListQueries(pb.ListQueriesRequest()), arguments.format)
        return 0
    with suppress(KeyboardInterrupt), _watched(settings) as api:
        request = pb.WatchRequest(after=arguments.after)
        if arguments.after is None:  # Before saving, so that no alert falls in between.
            request.after = next(api.Watch(request)).cursor
        if query:
            search = search_request(query, **matching_options(arguments, settings))
            name = name or " ".join(query.split())
            listed = api.SaveQuery(pb.SavedQuery(name=name, search=search))
            say(f"saved as {name!r}, until shotsift watch --remove is given that name")
            for saved in (saved for saved in listed.queries if saved.interpretation):
                for note in (f"read as {saved.interpretation}", *saved.notes):
                    say(f"note: {note}")
        if not arguments.save:
            request.names.extend([name] if name else [])
            _follow(api, request, arguments.format)
    return 0


@contextmanager
def _watched(settings: Settings) -> Iterator[Api]:
    """Opens the API. Without a server, it also checks new shots against the standing queries."""
    if settings.server:
        with open_api(settings) as api:
            yield api
        return
    from shotsift.app.query_tasks import raise_alerts
    from shotsift.app.querying import open_query_service
    from shotsift.app.storage import index_place
    from shotsift.runtime.lifecycle import Lifecycle

    with open_query_service(settings, dict) as query_service:
        if not query_service.index.snapshot().shots:
            say(f"note: the index in {index_place(settings)} has no shots yet")
        lifecycle = Lifecycle()
        matcher = threading.Thread(
            target=raise_alerts, args=(settings, query_service, lifecycle), daemon=True
        )
        matcher.start()
        try:
            yield query_service
        finally:
            lifecycle.stopping.set()
            matcher.join()


def _follow(api: Api, request: pb.WatchRequest, form: str) -> None:
    saved = {query_key(query.name) for query in api.ListQueries(pb.ListQueriesRequest()).queries}
    for name in request.names:
        if query_key(name) not in saved:
            raise NotFoundError(f"there is no standing query {name!r}; see shotsift watch --list")
    say("watching" if saved else "watching, but there is no standing query yet")
    try:
        for response in follow_alerts(api, pb.WatchRequest.FromString(request.SerializeToString())):
            for alert in map(Alert.from_message, response.alerts):
                print(to_json(alert) if form == "json" else _line(alert), flush=True)
                request.after = alert.alert_id
    finally:
        say(f"to go on from here, add --after {request.after}")


def _line(alert: Alert) -> str:
    label = f"  again: {alert.name}" if alert.repeat else alert.name
    cells = [label, f"{alert.hit.confidence:.2f}", look_cell(alert.hit), *place_cells(alert.hit)]
    return printable("  ".join(filter(None, [*cells, quote_cell(alert.hit)])))


def _print_queries(saved: pb.SavedQueries, form: str) -> None:
    records = [
        {
            "name": query.name,
            "query": (search := query.search).query,
            "channels": list(search.channels),
            "min_confidence": search.min_confidence
            if search.HasField("min_confidence")
            else GOOD_MATCH,
            "interpretation": query.interpretation,
        }
        for query in saved.queries
    ]
    if form == "json":
        for record, query in zip(records, saved.queries, strict=True):
            print(to_json(record | {"notes": list(query.notes)}))
    elif records:
        rows = [[*map(_cell, record.values())] for record in records]
        print_table(["name", "query", "channels", "least confidence", "read as"], rows)
        for query in saved.queries:
            for note in query.notes:
                say(f"note: {query.name}: {note}", lines=True)
    else:
        say("there are no standing queries; save one with shotsift watch QUERY")


def _cell(value: object) -> str:
    return ", ".join(value) if isinstance(value, list) else str(value)


def _alert_id(text: str) -> int:
    if not text.isdecimal() or len(text) > 18:
        raise ArgumentTypeError(f"{text!r} is not an alert's id")
    return int(text)
