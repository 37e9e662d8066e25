"""Prints where in a shot's frames each term of a search matched best."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from shotsift.cli.connection import open_api, selection_options
from shotsift.cli.fitting import print_fitted
from shotsift.cli.options import (
    INDEX,
    SELECTION,
    SERVER,
    WORDS,
    add_json,
    add_picture_as,
    add_query,
    add_repeatable,
    add_settings,
    read_pictures,
)
from shotsift.cli.text import printable
from shotsift.client import Location
from shotsift.client.plain import to_json
from shotsift.client.requests import search_request, shot_ref
from shotsift.config.settings import Settings
from shotsift.v1.query_pb2 import LocateTermsRequest

_EXTENTS = {
    "frame": "scored on the whole frame",
    "text": "sought in text, not in the picture",
    "unknown": "not known, as the shot has no patch codes for it",
}

EXAMPLES = """
shotsift locate SHOT_ID 'podium and flag'
shotsift locate SHOT_ID --picture logo.png --json
"""


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("shot", metavar="SHOT", help="a shot's id")
    add_query(parser, "*")
    add_repeatable(parser, "--picture", "FILE", "a picture to look for", Path)
    add_picture_as(parser)
    add_json(parser, "print an object a line")
    add_settings(parser, *SELECTION, *WORDS, *SERVER, *INDEX)


def run(arguments: Namespace, settings: Settings) -> int:
    options = selection_options(settings)
    options["like"] = [*read_pictures(arguments)]
    options["picture_as"] = arguments.picture_as
    search = search_request(" ".join(arguments.query), **options)
    request = LocateTermsRequest(search=search, shot=shot_ref(printable(arguments.shot)))
    with open_api(settings) as api:
        locations = [*map(Location.of, api.LocateTerms(request).terms)]
    if arguments.format == "json":
        print("\n".join(map(to_json, locations)))
    else:
        print_fitted(["term", "confidence", "where"], [*map(_cells, locations)])
    return 0


def _cells(location: Location) -> list[str]:
    confidence = "" if location.confidence is None else f"{location.confidence:.2f}"
    if location.box:
        left, top, right, bottom = (f"{share:.0%}" for share in location.box)
        where = f"frame {location.frame}, {left} to {right} across, {top} to {bottom} down"
    else:
        where = _EXTENTS[location.extent]
    return [location.concept + " (unwanted)" * location.negated, confidence, where]
