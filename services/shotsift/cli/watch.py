"""Manages the standing queries, and prints their alerts."""

import threading
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from typing import TYPE_CHECKING

from shotsift.cli.connection import open_api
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
from shotsift.cli.standing_queries import alert_id, duration, edit, print_queries, save
from shotsift.cli.text import printable, say
from shotsift.client import Alert
from shotsift.client.api import Api
from shotsift.client.calls.alerts import AlertCalls
from shotsift.client.plain import to_json
from shotsift.client.streams import follow_alerts
from shotsift.config.settings import Settings
from shotsift.core.errors import BadInputError, NotFoundError
from shotsift.core.records import query_key
from shotsift.v1 import query_pb2 as pb

if TYPE_CHECKING:
    from shotsift.api.shards.service import ShardedService

EXAMPLES = """
shotsift watch 'fire and building' --name fires --channel news
shotsift watch --edit fires --min-duration 5s --quiet-time 10m
shotsift watch --list
shotsift watch --remove fires
"""

# The options that are part of a query.
_OF_A_QUERY = ("channel", "title", "folder", "min_duration", "quiet_time", "save", "replace")


def add_arguments(parser: ArgumentParser) -> None:
    add_query(parser, "*")
    for flag, text in {
        "--min-duration": "alert only once matching shots have run this long, such as 5s",
        "--quiet-time": "after an alert, send only stronger ones for this long, such as 10m",
    }.items():
        parser.add_argument(flag, type=duration, metavar="TIME", help=text)
    parser.add_argument("--name", default="", help="the name of the query to save or follow")
    parser.add_argument("--replace", action="store_true", help="even if a query has that name")
    parser.add_argument("--after", type=alert_id, metavar="ID", help="go on after this alert")
    actions = parser.add_mutually_exclusive_group()
    actions.add_argument("--save", action="store_true", help="only save the query")
    actions.add_argument("--list", action="store_true", help="list the standing queries")
    for flag, text in {
        "--edit": "change what is given of a standing query; --name renames it",
        "--remove": "delete a standing query",
        "--restore": "bring back one that was deleted",
    }.items():
        actions.add_argument(flag, metavar="NAME", help=text)
    add_json(parser, "print an object a line")
    add_settings(parser, *SELECTION, "word_vectors", *ALERTS, *LOOKING, *QUERYING)


def run(arguments: Namespace, settings: Settings) -> int:
    query, is_edit = " ".join(arguments.query), arguments.edit is not None
    if not (query or is_edit) and (given := [o for o in _OF_A_QUERY if getattr(arguments, o)]):
        raise BadInputError(f"--{given[0].replace('_', '-')} needs a query")
    if (settings.server or arguments.save or is_edit) and vars(arguments).keys() & ALERTS:
        raise BadInputError(
            "--check-alerts and --look-wait-seconds belong to whatever raises the alerts, and not "
            "to a query; give them to shotsift serve or shotsift query"
        )
    if arguments.list or is_edit or arguments.remove is not None or arguments.restore is not None:
        if query and not is_edit:
            raise BadInputError("--list, --remove and --restore take no query")
        with open_api(settings) as api:
            _manage(api, query, arguments, settings)
        return 0
    if arguments.save:
        with _opened(settings, long_running=False) as api:
            save(api, query, arguments, settings)
        return 0
    with suppress(KeyboardInterrupt), _opened(settings, long_running=True) as api:
        request = pb.WatchRequest(after=arguments.after)
        if arguments.after is None:  # Before saving, so that no alert falls in between.
            request.after = next(api.Watch(request)).cursor
        name = save(api, query, arguments, settings) if query else printable(arguments.name)
        request.names.extend([name] if name else [])
        _follow(api, request, arguments.format)
    return 0


def _manage(api: Api, query: str, arguments: Namespace, settings: Settings) -> None:
    if arguments.list:
        print_queries(AlertCalls(api).queries(), arguments.format)
    elif arguments.edit is not None:
        edit(api, query, arguments, settings)
    elif arguments.restore is not None:
        AlertCalls(api).restore_query(printable(arguments.restore))
    else:
        AlertCalls(api).delete_query(printable(arguments.remove))


@contextmanager
def _opened(settings: Settings, *, long_running: bool) -> Iterator[Api]:
    """Opens the API. Without a server, a long run also checks new shots against the queries."""
    if settings.server:
        with open_api(settings) as api:
            yield api
        return
    from shotsift.app.querying import open_query_service, open_service
    from shotsift.app.storage import index_place

    briefly = partial(open_service, create=True, long_running=False)
    with (open_query_service if long_running else briefly)(settings, dict) as service:
        if not service.whole.read(lambda now: now.shots):
            say(f"note: the index in {index_place(settings)} has no shots yet")
        with _alerting(settings, service) if long_running else nullcontext():
            yield service


@contextmanager
def _alerting(settings: Settings, service: "ShardedService") -> Iterator[None]:
    from shotsift.app.alerting import raise_alerts
    from shotsift.runtime.lifecycle import Lifecycle

    lifecycle = Lifecycle()
    matcher = threading.Thread(
        target=raise_alerts, args=(settings, service, lifecycle), daemon=True
    )
    matcher.start()
    try:
        yield
    finally:
        lifecycle.stopping.set()
        matcher.join()


def _follow(api: Api, request: pb.WatchRequest, form: str) -> None:
    queries = api.ListQueries(pb.ListQueriesRequest()).queries
    saved = {query_key(name) for query in queries for name in (query.name, *query.former_names)}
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
    cells.append(f"alert {alert.alert_id}")
    return printable("  ".join(filter(None, [*cells, quote_cell(alert.hit)])))
