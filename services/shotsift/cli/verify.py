"""Checks the index for damage, and repairs it if asked."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterable
from pathlib import Path

from rich.console import Console
from rich.progress import track

from shotsift.app.recovery import rebuild
from shotsift.app.spreading import open_for_repair
from shotsift.app.storage import index_place, open_shards
from shotsift.cli.options import INDEX, KAFKA, add_settings
from shotsift.cli.text import printable, say
from shotsift.config.groups import IndexerSettings, StoreSettings
from shotsift.config.settings import Settings
from shotsift.core.errors import BadInputError
from shotsift.core.sharding import SHARDS_FOLDER
from shotsift.index.checkpoints import CatalogLostError
from shotsift.index.shards import MissingShardError
from shotsift.index.store import Index
from shotsift.maintenance.backups import Backup
from shotsift.maintenance.repair import Repair, find_backup, move_aside
from shotsift.maintenance.verification import damaged_databases, damaged_files
from shotsift.storage.checksums import checksum_in
from shotsift.storage.layout import SEGMENTS_FOLDER

EXAMPLES = """
shotsift verify
shotsift verify --repair
shotsift verify --repair --backup /backups/shotsift
"""


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--repair", action="store_true", help="restore what is damaged, or let index score it again"
    )
    backups = parser.add_mutually_exclusive_group()
    backups.add_argument(
        "--backup", type=Path, metavar="FOLDER", help="repair from this one, not the last one made"
    )
    backups.add_argument("--no-backup", action="store_true", help="repair without any backup")
    add_settings(parser, "segment_shots", *INDEX, *KAFKA)


def run(arguments: Namespace, settings: Settings) -> int:
    is_sound = _check_databases(settings, repair=arguments.repair)
    if is_sound is None:
        return 1
    if arguments.repair:
        _rebuild_if_lost(settings)
    with (open_for_repair if arguments.repair else open_shards)(settings) as shards:
        if not shards.home.snapshot().meta:
            raise BadInputError(f"there is no index in {index_place(settings)}")
        damaged = _check_files([*shards])
        if arguments.repair:
            return max(
                _repair(arguments, settings, shards[shard], shard, names)
                for shard, names in enumerate(damaged)
            )
    if any(damaged) or not is_sound:
        say("run shotsift verify --repair")
    return int(any(damaged) or not is_sound)


def _check_files(indexes: list[Index]) -> list[list[str]]:
    """Reports on the files, and returns the names of the damaged ones in each shard."""
    checked, old, damaged = 0, 0, []
    for shard, index in enumerate(indexes):
        if not index.snapshot().meta:
            raise MissingShardError
        count, causes = damaged_files(index, _shown)
        folder = f"{SHARDS_FOLDER}/{shard}/" if shard else ""
        for name, cause in sorted(causes.items()):
            print(printable(f"{folder}{name}: {cause}"), flush=True)
        checked += count
        old += sum(not checksum_in(name) for name in index.snapshot().files)
        damaged.append([*causes])
    say(f"files checked: {checked:,}; damaged: {sum(map(len, damaged)):,}")
    if old:
        say(f"older files, of which only the layout was checked: {old:,}; see shotsift compact")
    return damaged


def _check_databases(settings: StoreSettings, *, repair: bool) -> bool | None:
    """Returns whether the SQLite files are sound, or None if the catalog cannot be opened."""
    is_sound = True
    for path, cause in damaged_databases(settings):
        print(printable(f"{path.name}: {cause}"), flush=True)
        if repair:
            say(f"{path.name}: moved to {move_aside(path).name}")
        elif path.stem == "catalog":
            say("stop shotsift, then run shotsift verify --repair")
            return None
        is_sound &= repair
    return is_sound


def _rebuild_if_lost(settings: Settings) -> None:
    try:
        with open_shards(settings) as shards:
            for index in shards:
                index.snapshot()
    except CatalogLostError:
        say(f"the catalog is rebuilt from the last checkpoint, with {rebuild(settings):,} shots")
        say("index the newest files again, as it may lack their shots")


def _repair(
    arguments: Namespace, settings: IndexerSettings, index: Index, shard: int, names: list[str]
) -> int:
    repair = Repair(settings, index, say)
    repair.others(names)
    is_told = arguments.no_backup or arguments.backup
    if index.snapshot().damaged and not (is_told or index.files.listing(SEGMENTS_FOLDER)):
        raise BadInputError(
            "all the segments are missing; if their disk is not mounted, mount it and run shotsift "
            "verify. Otherwise give --backup FOLDER or --no-backup"
        )
    if index.snapshot().damaged or index.snapshot().salvaged:
        named = arguments.backup and Backup(arguments.backup).shard(shard).folder
        repair.segments(None if arguments.no_backup else find_backup(index, named))
    return int(bool(index.snapshot().damaged))


def _shown(names: list[str]) -> Iterable[str]:
    console = Console(stderr=True)
    quiet = not console.is_interactive
    return track(names, "checking", console=console, transient=True, disable=quiet)
