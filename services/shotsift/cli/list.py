"""Lists the index's channels, a channel's days, or its files."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator

from shotsift.cli.connection import open_api
from shotsift.cli.fitting import print_fitted
from shotsift.cli.hits import local_time, shown_path
from shotsift.cli.options import INDEX, SERVER, add_json, add_settings, add_time
from shotsift.cli.text import clock, say
from shotsift.client.browse_requests import listing_pages
from shotsift.client.browsing import ListedChannel, ListedDay, ListedFile
from shotsift.client.plain import lacking, to_json
from shotsift.config.settings import Settings
from shotsift.v1 import query_pb2 as pb

_Listed = ListedChannel | ListedDay | ListedFile
_HEADERS = {
    "channels": ["channel", "shots", "indexed", "from", "until", "undated files"],
    "days": ["day", "indexed"],
    "files": ["source", "programme", "channel", "aired", "length", "shots", "state"],
}

EXAMPLES = """
shotsift list channels
shotsift list days --channel news
shotsift list files --containing evening --since yesterday
"""


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("what", nargs="?", choices=[*_HEADERS], default="channels")
    parser.add_argument("--channel", default="", metavar="NAME", help="only this channel")
    parser.add_argument(
        "--containing", default="", metavar="TEXT", help="only paths or names that have this"
    )
    add_time(parser, "--since", "only what has video from this time")
    add_time(parser, "--until", "only what has video before this time")
    parser.add_argument(
        "--time-zone", default="", metavar="ZONE", help="for days, such as Europe/Paris"
    )
    add_json(parser, "print an object a line")
    add_settings(parser, *SERVER, *INDEX)


def run(arguments: Namespace, settings: Settings) -> int:
    rows, is_empty, notes = [], True, dict[str, None]()
    with open_api(settings) as api:
        for page in listing_pages(
            api,
            pb.Listing.Value(f"LISTING_{arguments.what.upper()}"),
            arguments.channel,
            arguments.time_zone,
            containing=arguments.containing,
            since=arguments.since,
            until=arguments.until,
        ):
            notes |= dict.fromkeys(page.notes)
            for listed in _listed(page):
                is_empty = False
                if arguments.format == "json":
                    print(to_json(vars(listed) | lacking(page.missing_shards)))
                else:
                    rows.append(_row(listed))
    print_fitted(_HEADERS[arguments.what], rows, optional=["length", "shots"])
    for note in notes or [f"there are no such {arguments.what}"] * is_empty:
        say(f"note: {note}")
    return 0


def _listed(page: pb.ListSourcesResponse) -> Iterator[_Listed]:
    yield from map(ListedChannel.of, page.channels)
    yield from map(ListedDay.of, page.days)
    yield from map(ListedFile.of, page.files)


def _row(listed: _Listed) -> list[str]:
    length = clock(listed.seconds)
    if isinstance(listed, ListedDay):
        return [listed.day.isoformat(), length]
    if isinstance(listed, ListedChannel):
        times = map(local_time, (listed.aired_from, listed.aired_until))
        return [listed.name, f"{listed.shots:,}", length, *times, str(listed.undated_files or "")]
    place = shown_path(listed.source), str(listed.programme or ""), listed.channel or ""
    state = "" if listed.complete else "partly indexed"
    return [*place, local_time(listed.aired_at), length, f"{listed.shots:,}", state]
