"""Cuts shots, seconds of a file or a channel's air time into an MP4 file."""

import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path

from shotsift.cli.connection import open_api
from shotsift.cli.lists import check_free, report
from shotsift.cli.options import INDEX, SERVER, add_settings, add_time, named_path
from shotsift.cli.text import printable
from shotsift.client.exports import Span, save
from shotsift.config.settings import Settings
from shotsift.core.errors import BadInputError
from shotsift.v1.query_pb2 import ExportClipRequest

# The output may follow the options.
INTERMIXED = True
EXAMPLES = """
shotsift clip SHOT_ID out.mp4 --margin 2
shotsift clip --channel news --since 'yesterday 18:00' --until 'yesterday 18:05' out.mp4
shotsift clip evening.mxf --from 12:05 --to 12:47.5 out.mp4
shotsift clip SHOT_ID SHOT_ID SHOT_ID supercut.mp4
"""


def add_arguments(parser: ArgumentParser) -> None:
    text = "a shot's id or an indexed file; several make a supercut"
    parser.add_argument("shots", nargs="*", metavar="SHOT", help=text)
    parser.add_argument("output", metavar="OUTPUT", help="the MP4 file to write")
    parser.add_argument("--channel", default="", metavar="NAME", help="a channel, in their place")
    add_time(parser, "--since", "the in point, as air time")
    add_time(parser, "--until", "the out point, as air time")
    for flag, name, point in (("--from", "start", "in"), ("--to", "end", "out")):
        text = f"the {point} point, as time into the file: 75.5 or 1:15.5"
        parser.add_argument(flag, dest=name, type=_seconds, metavar="SECONDS", help=text)
    parser.add_argument(
        "--programme", type=int, default=0, metavar="N", help="which one, of a multiplex"
    )
    parser.add_argument(
        "--margin", type=float, default=0, metavar="SECONDS", help="add this much on each side"
    )
    add_settings(parser, *SERVER, *INDEX)


def run(arguments: Namespace, settings: Settings) -> int:
    if bool(arguments.shots) == bool(arguments.channel):
        raise BadInputError("give shots, a file or --channel NAME, and then the file to write")
    points = {name: vars(arguments)[name] for name in ("start", "end", "since", "until")}
    if len(arguments.shots) > 1 and any(point is not None for point in points.values()):
        raise BadInputError("in and out points go with one shot, file or channel")
    check_free(output := named_path(arguments.output))
    spans = [
        Span(file=name, programme=arguments.programme, **points)
        if "/" in name or Path(name).is_file()
        else Span(printable(name), **points)
        for name in arguments.shots
    ] or [Span(channel=printable(arguments.channel), **points)]
    request = ExportClipRequest(spans=map(Span.message, spans), margin_seconds=arguments.margin)
    with open_api(settings) as api:
        report(save(api.ExportClip(request), output), output)
    return 0


def _seconds(text: str) -> float:
    if not re.fullmatch(r"\d{1,9}(:[0-5]\d){0,2}(\.\d+)?", text := text.strip()):
        raise ArgumentTypeError(f"{text!r} is not a time like 75.5, 1:15.5 or 0:01:15")
    return sum(float(part) * 60**place for place, part in enumerate(reversed(text.split(":"))))
