"""Counts the seconds on air that match a query."""

import json
import sys
from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Sequence
from itertools import zip_longest

from shotsift.cli.connection import matching_options, open_api
from shotsift.cli.fitting import print_fitted, terminal_width
from shotsift.cli.options import (
    LOOKING,
    QUERYING,
    SELECTION,
    add_json,
    add_period,
    add_query,
    add_second_look,
    add_settings,
)
from shotsift.cli.text import clock, printable, say, table_lines
from shotsift.client.plain import lacking
from shotsift.client.requests import search_request
from shotsift.config.settings import Settings
from shotsift.v1.query_pb2 import Airtime, GetAirtimeRequest, GetAirtimeResponse

_BAR_CHARACTERS = 40

EXAMPLES = """
shotsift airtime protest --channel news
shotsift airtime protest --by day --since 2026-03-01 --time-zone Europe/Paris --csv
shotsift airtime protest --second-look 20
shotsift airtime protest --title 'evening news' --by day
"""


def add_arguments(parser: ArgumentParser) -> None:
    add_query(parser, "+")
    add_period(parser)
    parser.add_argument("--by", choices=["hour", "day"], default="hour")
    parser.add_argument("--time-zone", default="", metavar="NAME", help="such as Europe/Paris")
    parser.add_argument("--csv", dest="format", action="store_const", const="csv", help="print CSV")
    add_json(parser, "print an object a line")
    add_second_look(parser, "a sample of N matching shots, for a corrected figure")
    add_settings(parser, *SELECTION, "word_vectors", *LOOKING, *QUERYING)


def run(arguments: Namespace, settings: Settings) -> int:
    options = matching_options(arguments, settings)
    options["second_look"] = arguments.second_look
    request = GetAirtimeRequest(
        search=search_request(" ".join(arguments.query), **options),
        by_day=arguments.by == "day",
        time_zone=printable(arguments.time_zone),
    )
    with open_api(settings) as api:
        response = api.GetAirtime(request)
    if arguments.format == "csv":
        sys.stdout.buffer.write(response.csv)
    elif arguments.format == "json":
        for row in response.rows:
            is_checked = response.HasField("check")
            known = (f for f in row.DESCRIPTOR.fields if is_checked or not f.has_presence)
            values = {field.name: getattr(row, field.name) for field in known}
            print(json.dumps(values | lacking(response.missing_shards)))
    elif response.rows:
        _print_chart(response.rows, arguments.by)
    if response.rows and response.HasField("check"):
        say(_summary(response))
    for note in response.notes or ([] if response.rows else ["no shot passes the filters"]):
        say(f"note: {note}")
    return 0


def _summary(response: GetAirtimeResponse) -> str:
    check, matched = response.check, sum(row.matched_seconds for row in response.rows)
    best, low, high = (clock(matched * s) for s in (check.share, check.low_share, check.high_share))
    return (
        f"the second look confirmed {check.confirmed} of {check.shots} shots; going by their "
        f"lengths, of the {clock(matched)} that matched, about {best} hold up "
        f"(95% range: {low} to {high})"
    )


def _print_chart(rows: Sequence[Airtime], period: str) -> None:
    longest = max(row.matched_seconds for row in rows) or 1
    is_checked = rows[0].HasField("corrected_seconds")
    matched = _hundredths([row.matched_seconds for row in rows])
    indexed = _hundredths([row.indexed_seconds for row in rows], least=matched)
    columns = matched, indexed, _hundredths([row.corrected_seconds for row in rows])

    def figures(part: slice) -> list[str]:
        sums = [clock(sum(column[part]) / 100) for column in columns]
        return sums if is_checked else [*sums[:2], ""]

    cells, counts, first = [], Counter(row.channel for row in rows), 0
    shares: dict[int, float] = {}
    for at, row in enumerate(rows, 1):
        span = f"{clock(row.low_seconds)} to {clock(row.high_seconds)}" if is_checked else ""
        start = row.start or "no air time"
        cells.append([row.channel, start, *figures(slice(at - 1, at)), span])
        shares[len(cells) - 1] = row.matched_seconds / longest
        if at - first == counts[row.channel]:
            if at - first > 1:
                cells.append([row.channel, "total", *figures(slice(first, at)), ""])
            first = at
    if len(counts) > 1:
        cells.append(["all", "total", *figures(slice(None)), ""])
    header = ["channel", period, "matched", "of", "corrected", "range"]
    room = _BAR_CHARACTERS
    if width := terminal_width():
        room = min(room, width - max(map(len, table_lines(header, cells))) - 2)
    bars = ("#" * round(room * shares.get(at, 0)) for at in range(len(cells)))
    print_fitted([*header, ""], [[*own, bar] for own, bar in zip(cells, bars, strict=True)])


def _hundredths(seconds: Sequence[float], least: Sequence[int] = ()) -> list[int]:
    """Rounds each up or down, so that they add up to their rounded total."""
    rounded, owed = [], 0
    for value, floor in zip_longest(seconds, least, fillvalue=0):
        owed += (thousandths := round(value * 1000))
        fair = max((owed + 5) // 10, thousandths // 10, floor)
        rounded.append(min(fair, -(-thousandths // 10)))
        owed -= 10 * rounded[-1]
    return rounded
