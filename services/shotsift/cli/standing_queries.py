"""Lists, saves and edits standing queries, for `watch`."""

from argparse import ArgumentTypeError, Namespace
from typing import Any

from shotsift.cli.connection import matching_options
from shotsift.cli.fitting import print_fitted
from shotsift.cli.text import printable, say
from shotsift.client.alert_results import StandingQuery
from shotsift.client.api import Api
from shotsift.client.calls.alerts import AlertCalls
from shotsift.client.plain import to_json
from shotsift.client.query_requests import saved_query
from shotsift.config.settings import Settings
from shotsift.core.errors import BadInputError, ExistsError
from shotsift.core.times import read_duration

_COLUMNS = (
    *("name", "query", "channels", "titles", "least confidence", "least duration", "quiet time"),
    *("false marks", "read as"),
)


def alert_id(text: str) -> int:
    if not text.isdecimal() or len(text) > 18:
        raise ArgumentTypeError(f"{text!r} is not an alert's id")
    return int(text)


def duration(text: str) -> float:
    try:
        return read_duration(text)
    except BadInputError as error:
        raise ArgumentTypeError(str(error)) from error


def save(api: Api, query: str, arguments: Namespace, settings: Settings) -> str:
    """Returns the name that it is saved under."""
    times = arguments.min_duration or 0, arguments.quiet_time or 0
    options = matching_options(arguments, settings)
    request = saved_query(printable(arguments.name), query, *times, options)
    request.replace = arguments.replace
    try:
        saved = StandingQuery.just_saved(api.SaveQuery(request), request)
    except ExistsError as error:
        raise ExistsError(f"{error} with --replace") from None
    say(f"saved as {saved.name!r}, until shotsift watch --remove is given that name")
    _say_reading(saved)
    return saved.name


def edit(api: Api, query: str, arguments: Namespace, settings: Settings) -> None:
    """Changes what the command line gives. An empty --channel, --title or --folder means all."""
    changes: dict[str, Any] = {
        "name": printable(arguments.name) or None,
        "query": query or None,
        "min_seconds": arguments.min_duration,
        "quiet_seconds": arguments.quiet_time,
        "min_confidence": arguments.min_confidence,
    }
    for flag in ("channel", "title", "folder"):
        given = getattr(arguments, flag)
        changes[f"{flag}s"] = [*filter(None, given)] if given else None
    for setting in ("banks", "drop_unmatched", "min_similarity"):
        if vars(arguments).keys() & {setting, "preset"}:
            changes[setting] = getattr(settings, setting)
    if not (changes := {name: value for name, value in changes.items() if value is not None}):
        raise BadInputError("--edit needs something to change, such as a query or --name")
    edited = AlertCalls(api).edit_query(printable(arguments.edit), **changes)
    say(f"saved as {edited.name!r}")
    _say_reading(edited)


def print_queries(queries: list[StandingQuery], form: str) -> None:
    if form == "json":
        for query in queries:
            print(to_json(query))
    elif queries:
        below = [column for column in _COLUMNS if column not in ("name", "least confidence")]
        print_fitted(_COLUMNS, [*map(_row, queries)], below=below)
        for query in queries:
            for note in query.notes:
                say(f"note: {query.name}: {note}", lines=True)
    else:
        say("there are no standing queries; save one with shotsift watch QUERY")


def _row(query: StandingQuery) -> list[str]:
    held_back = sum(mark.held_back for mark in query.false_marks)
    return [
        query.name,
        query.query,
        ", ".join(query.channels),
        ", ".join(query.titles),
        str(query.min_confidence),
        *(
            f"{seconds:g} s" if seconds else ""
            for seconds in (query.min_seconds, query.quiet_seconds)
        ),
        f"{len(query.false_marks)}, held back {held_back}" if query.false_marks else "",
        query.interpretation,
    ]


def _say_reading(query: StandingQuery) -> None:
    for note in (f"read as {query.interpretation}", *query.notes):
        say(f"note: {note}")
    if unused := sum(not mark.in_use for mark in query.false_marks):
        say(f"note: false marks that are not in use, as they were for other words: {unused}")
