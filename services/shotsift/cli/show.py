"""Prints a shot with its neighbours."""

from argparse import ArgumentParser, Namespace

from shotsift.cli.connection import open_api
from shotsift.cli.hits import PLACE_COLUMNS, place_cells
from shotsift.cli.options import INDEX, SERVER, add_json, add_settings
from shotsift.cli.text import print_table, printable, say
from shotsift.client import Hit
from shotsift.client.plain import to_json
from shotsift.config.settings import Settings
from shotsift.core.records import said_text, screen_text
from shotsift.v1.query_pb2 import ShotRef

EXAMPLES = """
shotsift show SHOT_ID
shotsift show SHOT_ID --json
"""


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("shot", metavar="SHOT", help="a shot's id")
    add_json(parser, "print an object a line")
    add_settings(parser, *SERVER, *INDEX)


def run(arguments: Namespace, settings: Settings) -> int:
    with open_api(settings) as api:
        found = api.GetShot(ShotRef(shot_id=printable(arguments.shot)))
    shots = [*found.before, found.shot, *found.after]
    hits = [Hit.of(shot, shot.shot_number - found.shot.shot_number) for shot in shots]
    if arguments.format == "json":
        print("\n".join(map(to_json, hits)))
    else:
        rows = [
            [
                f"{hit.rank:+}",
                *place_cells(hit),
                said_text(shot),
                screen_text(shot),
            ]
            for hit, shot in zip(hits, shots, strict=True)
        ]
        print_table(["", *PLACE_COLUMNS, "said", "on screen"], rows)
    if not found.playable:
        say("note: it cannot be played, as its file or recording is not there")
    return 0
