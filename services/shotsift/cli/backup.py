"""Adds a generation to a backup, or lists its generations."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from shotsift.app.storage import open_shards
from shotsift.cli.options import INDEX, add_settings, named_path
from shotsift.cli.text import print_table, say
from shotsift.config.groups import IndexerSettings
from shotsift.core.errors import BadInputError
from shotsift.maintenance.backups import Backup, back_up

EXAMPLES = """
shotsift backup /backups/shotsift
shotsift backup /backups/shotsift --list
"""


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder", metavar="FOLDER")
    parser.add_argument("--list", action="store_true", help="only list the generations")
    parser.add_argument("--check", action="store_true", help="also check the files it already has")
    add_settings(parser, "backup_days", *INDEX)


def run(arguments: Namespace, settings: IndexerSettings) -> int:
    folder = named_path(arguments.folder)
    if arguments.list:
        _list(folder)
        return 0
    with open_shards(settings) as shards:
        outcome = back_up(settings, shards, folder, check=arguments.check)
    say(f"backed up to {folder}, as generation {outcome.generation}")
    if lacking := len(outcome.lacking):
        say(f"error: damaged files that it lacks: {lacking:,}; run shotsift verify --repair")
    return int(bool(lacking))


def _list(folder: Path) -> None:
    rows = [
        [
            str(parts[0].number),
            f"{parts[0].saved_at.astimezone():%Y-%m-%d %H:%M:%S}",
            f"{sum(len(part.snapshot.sources) for part in parts):,}",
            f"{sum(part.shots for part in parts):,}",
        ]
        for parts in Backup(folder).whole_generations()
    ]
    if not rows:
        raise BadInputError(f"{folder} holds no backup")
    print_table(["generation", "saved", "sources", "shots"], rows)
