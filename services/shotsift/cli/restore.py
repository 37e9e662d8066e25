"""Restores a generation of a backup."""

from argparse import ArgumentParser, Namespace

from shotsift.cli.options import INDEX, KAFKA, add_settings, named_path
from shotsift.cli.text import say
from shotsift.config.settings import Settings

EXAMPLES = """
shotsift restore /backups/shotsift
shotsift restore /backups/shotsift --generation 41 --data ~/restored
"""


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder", metavar="FOLDER")
    parser.add_argument(
        "--generation", type=int, metavar="N", help="restore this one, not the newest"
    )
    add_settings(parser, *INDEX, *KAFKA)


def run(arguments: Namespace, settings: Settings) -> int:
    from shotsift.app.recovery import restore
    from shotsift.app.storage import open_shards

    shots = restore(settings, named_path(arguments.folder), arguments.generation)
    say(f"the index holds {shots:,} shots")
    if not shots:
        say("note: shotsift backup --list shows the earlier generations")
    with open_shards(settings) as shards:
        if damaged := sum(len(index.snapshot().damaged) for index in shards):
            say(f"error: damaged files in the backup: {damaged:,}; run shotsift verify --repair")
    return int(bool(damaged))
