"""Asks the services to index files or to read a channel, and shows how far they have got."""

import time
from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from shotsift.cli.intakes import ALLOWANCE, open_intake, print_intakes
from shotsift.cli.options import INDEX, SERVER, add_json, add_programme, add_settings, add_time
from shotsift.cli.text import say
from shotsift.config.settings import Settings
from shotsift.core.errors import BadInputError

if TYPE_CHECKING:
    from shotsift.client.calls.intake import Intake, IntakeCalls

_POLL_SECONDS = 0.5

EXAMPLES = """
shotsift add /ingest/evening.mxf --channel news --server localhost:50051 --wait
shotsift add https://tv.example.org/live.m3u8 --channel sport --server localhost:50051
shotsift add --list --server localhost:50051
"""


def add_arguments(parser: ArgumentParser) -> None:
    text = "a file or folder on the server, or a feed's address"
    parser.add_argument("sources", nargs="*", metavar="SOURCE", help=text)
    parser.add_argument("--channel", default="", metavar="NAME", help="the sources' channel")
    add_programme(parser, "numbers or names with commas between, or all")
    add_time(parser, "--aired-at", "when the first frame was on air")
    parser.add_argument("--watch", action="store_true", help="take new files from the folders too")
    parser.add_argument("--wait", action="store_true", help="wait until the files can be searched")
    parser.add_argument("--list", action="store_true", help="show the requests and what is allowed")
    add_json(parser, "print an object a line")
    add_settings(parser, "name_pattern", "name_zone", *SERVER, *ALLOWANCE[:2], *INDEX)


def run(arguments: Namespace, settings: Settings) -> int:
    from shotsift.core.channels import is_feed

    if bool(arguments.sources) == arguments.list:
        raise BadInputError("give either sources or --list")
    if arguments.aired_at and len(arguments.sources) > 1:
        raise BadInputError(f"--aired-at is for one file, and there are {len(arguments.sources)}")
    with open_intake(settings) as calls:
        if arguments.list:
            return _list(calls, arguments)
        added = []
        for source in arguments.sources:
            # A pattern in the settings is for files.
            names = vars(arguments) if is_feed(source) else vars(settings)
            try:
                intake = calls.add_source(
                    source,
                    channel=arguments.channel,
                    aired_at=arguments.aired_at,
                    watch=arguments.watch and not is_feed(source),
                    name_pattern=names.get("name_pattern", ""),
                    name_zone=names.get("name_zone", ""),
                    programme=arguments.programme,
                )
                added.append(intake)
            except BadInputError as error:
                say(f"error: {error}")
        if added and not settings.server:
            say("note: shotsift serve or a segmenter does the work, if its settings allow it too")
        ended = _waited(calls, added) if arguments.wait else added
    _print(ended, arguments)
    has_failed = any(intake.state in ("failed", "stopped") for intake in ended)
    return int(has_failed or len(ended) < len(arguments.sources))


def _list(calls: "IntakeCalls", arguments: Namespace) -> int:
    found = calls.intake()
    _print([*found.intakes], arguments)
    say(f"allowed folders: {', '.join(found.allowed_folders) or 'none'}")
    say(f"allowed hosts: {', '.join(found.allowed_hosts) or 'none'}")
    say(f"removal: {'allowed' if found.allows_removal else 'not allowed'}")
    return 0


def _waited(calls: "IntakeCalls", intakes: list["Intake"]) -> list["Intake"]:
    """Waits for the files. A feed or a watched folder has no end to wait for."""
    from shotsift.cli.reporter import progress_bar

    with progress_bar("per cent") as show:
        while files := [i for i in intakes if i.kind == "files"]:
            if all(intake.has_ended for intake in files):
                break
            show(int(100 * sum(intake.progress for intake in files) / len(files)), 100)
            time.sleep(_POLL_SECONDS)
            now = {intake.id: intake for intake in calls.intake().intakes}
            for gone in (i for i in intakes if i.id not in now and not i.has_ended):
                say(f"error: {gone.source}: it was taken off the list")
            intakes = [now.get(i.id, i) for i in intakes if i.id in now or i.has_ended]
    return intakes


def _print(intakes: list["Intake"], arguments: Namespace) -> None:
    from shotsift.client.plain import to_json

    if arguments.format == "json":
        for intake in intakes:
            print(to_json(intake))
    elif intakes:
        print_intakes(intakes)
