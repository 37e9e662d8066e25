"""Takes programme titles from an XMLTV guide, and lists, maps or removes its channels."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from datetime import UTC

from shotsift.cli.connection import open_api
from shotsift.cli.fitting import print_fitted
from shotsift.cli.options import INDEX, SERVER, add_json, add_repeatable, add_settings, add_time
from shotsift.cli.text import printable, say
from shotsift.client import to_json
from shotsift.client.guide import import_request, remove_request, sendable
from shotsift.config.settings import Settings
from shotsift.core.errors import BadInputError
from shotsift.v1 import query_pb2 as pb

EXAMPLES = """
shotsift guide listings.xml.gz
shotsift guide listings.xml --map bbcone.uk=BBC1 --map 'Das Erste=ARD'
shotsift guide --list
shotsift guide --remove --channel BBC1 --until 2026-01-01
"""


def add_arguments(parser: ArgumentParser) -> None:
    text = "an XMLTV file, which may be gzipped, or - for standard input"
    parser.add_argument("file", nargs="?", metavar="FILE", help=text)
    text = "give a channel the titles of the guide's channel with that id or name"
    add_repeatable(parser, "--map", "GUIDE=CHANNEL", text)
    add_repeatable(parser, "--unmap", "CHANNEL", "end a channel's mapping")
    add_repeatable(parser, "--channel", "NAME", "take or remove only this channel's titles")
    parser.add_argument("--language", default="", metavar="CODE", help="which title to show: de")
    text = "for times without an offset, such as Europe/Paris (default: UTC)"
    parser.add_argument("--time-zone", default="", metavar="NAME", help=text)
    parser.add_argument("--list", action="store_true", help="list the stored guide's channels")
    parser.add_argument("--remove", action="store_true", help="remove titles: --channel or --all")
    parser.add_argument("--all", action="store_true", help="remove those of every channel")
    add_time(parser, "--since", "remove only from this time")
    add_time(parser, "--until", "remove only before this time")
    add_json(parser, "print an object for each channel")
    add_settings(parser, *SERVER, *INDEX)


def run(arguments: Namespace, settings: Settings) -> int:
    is_import = bool(arguments.file is not None or arguments.map or arguments.unmap)
    if is_import + arguments.list + arguments.remove > 1:
        raise BadInputError("give only one of a file or mappings, --list and --remove")
    if arguments.remove:
        return _remove(arguments, settings)
    if arguments.all or arguments.since or arguments.until:
        raise BadInputError("--all, --since and --until go with --remove")
    if arguments.file is None and (arguments.channel or arguments.language or arguments.time_zone):
        raise BadInputError("--channel, --language and --time-zone go with a file")
    response: pb.ImportGuideResponse | pb.ListGuideResponse
    if is_import:
        response = _import(arguments, settings)
    else:
        with open_api(settings) as api:
            response = api.ListGuide(pb.ListGuideRequest())
        if not (response.channels or response.notes):
            say("there is no guide; add one with shotsift guide FILE")
    if arguments.format == "json":
        for channel in response.channels:
            print(to_json(channel))
    elif response.channels:
        _print_channels(response.channels)
    for note in response.notes:
        say(f"note: {note}")
    return 0


def _import(arguments: Namespace, settings: Settings) -> pb.ImportGuideResponse:
    mappings = [*map(_mapping, arguments.map), *(("", name) for name in arguments.unmap)]
    file = sys.stdin.buffer.read() if arguments.file == "-" else arguments.file
    options = arguments.channel, arguments.language, printable(arguments.time_zone)
    request = import_request(file, mappings, *options)
    with open_api(settings, create=file is not None) as api:
        response = api.ImportGuide(sendable(request) if settings.server else request)
    if file is not None:
        say(f"programmes taken: {response.programmes:,}")
    return response


def _remove(arguments: Namespace, settings: Settings) -> int:
    if bool(arguments.channel) == arguments.all:
        raise BadInputError("--remove needs either --channel NAME or --all")
    request = remove_request(arguments.channel, arguments.all, arguments.since, arguments.until)
    with open_api(settings) as api:
        say(f"programmes removed: {api.RemoveGuide(request).programmes:,}")
    return 0


def _mapping(text: str) -> tuple[str, str]:
    guide_channel, _, channel = map(str.strip, text.rpartition("="))
    if not (guide_channel and channel):
        raise BadInputError(f"--map takes GUIDE=CHANNEL, such as bbcone.uk=BBC1, not {text!r}")
    return guide_channel, channel


def _print_channels(channels: Sequence[pb.GuideChannel]) -> None:
    def row(channel: pb.GuideChannel) -> list[str]:
        times = (time.ToDatetime(UTC).astimezone() for time in (channel.since, channel.until))
        return [
            channel.id,
            next(iter(channel.display_names), ""),
            ", ".join(channel.channels) or "-",
            f"{channel.programmes:,}",
            *(f"{time:%Y-%m-%d %H:%M}" if channel.programmes else "" for time in times),
        ]

    print_fitted(["id", "name", "channel", "programmes", "from", "until"], [*map(row, channels)])
