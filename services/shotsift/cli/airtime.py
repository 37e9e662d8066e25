"""Counts the seconds on air that match a query."""

import json
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence

from shotsift.cli.connection import matching_options, open_api
from shotsift.cli.options import QUERYING, SELECTION, add_json, add_period, add_query, add_settings
from shotsift.cli.text import clock, print_table, printable, say
from shotsift.client.requests import search_request
from shotsift.config.settings import Settings
from shotsift.v1.query_pb2 import Airtime, GetAirtimeRequest

_BAR_CHARACTERS = 40

EXAMPLES = """
shotsift airtime protest --channel news
shotsift airtime protest --by day --since 2026-03-01 --time-zone Europe/Paris --csv
"""


def add_arguments(parser: ArgumentParser) -> None:
    add_query(parser, "+")
    add_period(parser)
    parser.add_argument("--by", choices=["hour", "day"], default="hour")
    parser.add_argument("--time-zone", default="", metavar="NAME", help="such as Europe/Paris")
    parser.add_argument("--csv", dest="format", action="store_const", const="csv", help="print CSV")
    add_json(parser, "print an object a line")
    add_settings(parser, *SELECTION, "word_vectors", *QUERYING)


def run(arguments: Namespace, settings: Settings) -> int:
    request = GetAirtimeRequest(
        search=search_request(" ".join(arguments.query), **matching_options(arguments, settings)),
        by_day=arguments.by == "day",
        time_zone=printable(arguments.time_zone),
    )
    with open_api(settings) as api:
        response = api.GetAirtime(request)
    if arguments.format == "csv":
        sys.stdout.buffer.write(response.csv)
    elif arguments.format == "json":
        for row in response.rows:
            print(json.dumps({name: getattr(row, name) for name in row.DESCRIPTOR.fields_by_name}))
    elif response.rows:
        _print_chart(response.rows, arguments.by)
    for note in response.notes or ([] if response.rows else ["no shot passes the filters"]):
        say(f"note: {note}")
    return 0


def _print_chart(rows: Sequence[Airtime], period: str) -> None:
    longest = max(row.matched_seconds for row in rows) or 1
    cells = [
        [
            row.channel,
            row.start or "no air time",
            clock(row.matched_seconds),
            clock(row.indexed_seconds),
            "#" * round(_BAR_CHARACTERS * row.matched_seconds / longest),
        ]
        for row in rows
    ]
    print_table(["channel", period, "matched", "of", ""], cells)
