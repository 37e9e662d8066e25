"""Prints all that is known of a shot, and its neighbours."""

import textwrap
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from datetime import timedelta
from shlex import quote

from shotsift.cli.connection import open_api
from shotsift.cli.fitting import print_fitted, terminal_width
from shotsift.cli.hits import PLACE_COLUMNS, local_time, place_cells, shown_path
from shotsift.cli.options import INDEX, SERVER, add_json, add_settings
from shotsift.cli.text import clock, printable, say
from shotsift.client import Hit
from shotsift.client.browsing import ShotDetails
from shotsift.client.plain import to_json
from shotsift.config.settings import Settings
from shotsift.core.records import said_text, screen_text
from shotsift.v1.query_pb2 import ShotRef

_LABEL_WIDTH = 13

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
    details = ShotDetails.of(found)
    hits = [*details.before, details.shot, *details.after]
    if arguments.format == "json":
        more = {k: v for k, v in vars(details).items() if k not in ("shot", "before", "after")}
        print("\n".join(to_json(hit if hit.rank else vars(hit) | more) for hit in hits))
    else:
        for label, text in _facts(details):
            _print_fact(label, text)
        print(f"{'Timeline:':{_LABEL_WIDTH}}{printable(_timeline_command(details.shot))}\n")
        rows = [
            [f"{hit.rank:+}", *place_cells(hit), said_text(shot), screen_text(shot)]
            for hit, shot in zip(hits, [*found.before, found.shot, *found.after], strict=True)
        ]
        below, optional = ("said", "on screen"), ("source", "channel", "end")
        print_fitted(["", *PLACE_COLUMNS, *below], rows, optional=optional, below=below)
    if not found.playable:
        say("note: it cannot be played, as its file or recording is not there")
    return 0


def _facts(details: ShotDetails) -> Iterator[tuple[str, str]]:
    shot = details.shot
    yield "Shot", shot.shot_id
    yield from (("Source", shown_path(path)) for path in details.copies or [shot.source])
    yield "Position", f"{clock(shot.start)} to {clock(shot.end)} ({shot.end - shot.start:.2f} s)"
    yield "Channel", shot.channel or ""
    yield "Aired", local_time(shot.aired_at)
    yield "Title", shot.title or ""
    for other in details.airings:
        place = other.channel, local_time(other.aired_at), other.title, other.shot_id
        yield "Also aired", "  ".join(filter(None, place))
    named = ", ".join(f"{c.name} {c.confidence:.2f}" for c in details.concepts)
    yield "Concepts", named or "none matches"
    yield "Not scored", ", ".join(details.unknown_banks)
    for kind, label, lines in [
        ("captions", "Captions", shot.captions),
        ("speech", "Speech", shot.speech),
        ("screen", "On screen", shot.screen_text),
    ]:
        for line in lines:
            track = f"{line.track}: " if kind == "captions" else ""
            yield label, f"{clock(line.start)} {track}{' '.join(line.text.split())}"
        if not lines:
            yield label, "unknown" if kind in details.unknown_text else "none"
    yield "Frames", str(details.frame_count or "")


def _print_fact(label: str, text: str) -> None:
    if text:
        line, width = f"{label + ':':{_LABEL_WIDTH}}{printable(text)}", terminal_width()
        indent = " " * _LABEL_WIDTH
        print(textwrap.fill(line, width, subsequent_indent=indent) if width else line)


def _timeline_command(shot: Hit) -> str:
    if shot.channel and shot.aired_at:
        # Past the end of the shot before, which the time's rounding might reach into.
        since = (shot.aired_at + timedelta(milliseconds=1)).astimezone()
        moment = since.isoformat(timespec="milliseconds")
        return f"shotsift search --channel={quote(shot.channel)} --since {moment}"
    return (
        f"shotsift search --file={quote(shown_path(shot.source))} --offset {shot.shot_number - 1}"
    )
