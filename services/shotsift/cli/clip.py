"""Writes a shot to an MP4 file."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from shotsift.cli.connection import open_api
from shotsift.cli.options import INDEX, SERVER, add_settings
from shotsift.cli.text import printable, say
from shotsift.client.streams import write_pieces
from shotsift.config.settings import Settings
from shotsift.core.errors import BadInputError
from shotsift.v1.query_pb2 import ExportClipRequest, ShotRef

EXAMPLES = """
shotsift clip SHOT_ID out.mp4
shotsift clip SHOT_ID out.mp4 --margin 2
"""


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("shot", metavar="SHOT", help="a shot's id")
    parser.add_argument("output", type=Path, metavar="FILE")
    parser.add_argument(
        "--margin", type=float, default=0, metavar="SECONDS", help="add this much on each side"
    )
    add_settings(parser, *SERVER, *INDEX)


def run(arguments: Namespace, settings: Settings) -> int:
    output: Path = arguments.output
    # It might be the very file that the shot is in.
    if output.exists():
        raise BadInputError(f"{output}: it is already there; choose another name")
    shot = ShotRef(shot_id=printable(arguments.shot))
    with open_api(settings) as api:
        request = ExportClipRequest(shot=shot, margin_seconds=arguments.margin)
        write_pieces(api.ExportClip(request), output)
    say(f"wrote {output}")
    return 0
