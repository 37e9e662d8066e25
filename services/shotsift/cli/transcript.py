"""Prints the stored captions, speech and screen text of a file or a channel."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Iterator
from itertools import chain

from shotsift.cli.connection import open_api
from shotsift.cli.hits import local_time
from shotsift.cli.options import (
    INDEX,
    SERVER,
    add_json,
    add_repeatable,
    add_settings,
    add_time,
    named_path,
)
from shotsift.cli.text import clock, say
from shotsift.client import TranscriptLine
from shotsift.client.plain import to_json
from shotsift.client.requests import transcript_request
from shotsift.config.settings import Settings
from shotsift.core.errors import BadInputError
from shotsift.core.records import KIND_NAMES
from shotsift.footage.export.cues import cues_of, plain
from shotsift.footage.export.subtitles import subrip, webvtt
from shotsift.v1 import query_pb2 as pb

# These have no room to say where a line is from, so screen text would pass for something said.
_UNLABELLED = ("srt", "vtt", "txt")

EXAMPLES = """
shotsift transcript evening.mxf --format srt > evening.srt
shotsift transcript --channel news --since 2026-03-04T18:00 --until 2026-03-04T19:00
shotsift transcript evening.mxf --kind screen --json
"""


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("file", nargs="?", metavar="FILE", help="an indexed file")
    parser.add_argument("--channel", default="", metavar="NAME", help="a channel, in its place")
    add_time(parser, "--since", "only what was on air from this time")
    add_time(parser, "--until", "only what was on air before this time")
    parser.add_argument(
        "--programme", type=int, default=0, metavar="N", help="which one, if FILE is a multiplex"
    )
    parser.add_argument(
        "--format", choices=["table", *_UNLABELLED, "json"], help="how to print the lines"
    )
    add_json(parser, "print an object a line")
    text = "only this kind; may be repeated. srt, vtt and txt have screen text only if it is named"
    parser.add_argument("--kind", action="append", choices=[*KIND_NAMES.values()], help=text)
    add_repeatable(parser, "--track", "NAME", "only this track, such as CC1, en or speech")
    add_settings(parser, *SERVER, *INDEX)


def run(arguments: Namespace, settings: Settings) -> int:
    if (arguments.file is None) != bool(arguments.channel):
        raise BadInputError("give either a FILE or --channel NAME")
    form, tracks, notes = arguments.format, dict[str, None](), list[str]()
    is_only_said = form in _UNLABELLED and not (arguments.kind or arguments.track)
    request = transcript_request(
        None if arguments.channel else named_path(arguments.file),
        channel=arguments.channel,
        since=arguments.since,
        until=arguments.until,
        programme=arguments.programme,
        kinds=("captions", "speech") if is_only_said else arguments.kind or (),
        tracks=arguments.track,
    )

    def lines(pieces: Iterable[pb.GetTranscriptResponse]) -> Iterator[pb.TranscriptLine]:
        for piece in pieces:
            notes.extend(piece.notes)
            tracks.update((line.caption.track, None) for line in piece.lines)
            yield from piece.lines

    with open_api(settings) as api:
        # Nothing is printed, not even a header, unless the request is good.
        first = next(pieces := api.GetTranscript(request))
        # Players expect UTF-8, whatever the locale.
        sys.stdout.buffer.writelines(map(str.encode, _texts(lines(chain([first], pieces)), form)))
    sys.stdout.flush()
    if form in _UNLABELLED and len(tracks) > 1 and not arguments.track:
        notes.append(f"it mixes the tracks {', '.join(tracks)}; --track chooses one")
    if not tracks:
        notes.append("no text was found" + "; --kind screen gives screen text" * is_only_said)
    for note in notes:
        say(f"note: {note}")
    return 0


def _texts(lines: Iterable[pb.TranscriptLine], form: str | None) -> Iterator[str]:
    if form in ("srt", "vtt"):
        return (subrip if form == "srt" else webvtt)(cues_of(line.caption for line in lines))
    if form == "txt":
        return (f"{text}\n" for line in lines if (text := plain(line.caption.text)))
    return (f"{(to_json if form == 'json' else _row)(TranscriptLine.of(line))}\n" for line in lines)


def _row(line: TranscriptLine) -> str:
    aired = local_time(line.aired_at)
    cells = clock(max(line.start, 0)), aired, f"{plain(line.track):6}", plain(line.text)
    return "  ".join(filter(None, cells))
