"""Does now the rewriting that a service would do in the background."""

import time
from argparse import ArgumentParser, Namespace

from shotsift.app.storage import index_place, open_shards
from shotsift.cli.options import INDEX, add_settings
from shotsift.cli.text import say
from shotsift.config.groups import IndexerSettings
from shotsift.core.errors import BadInputError, DiskFullError, ShotsiftError
from shotsift.footage.record.cleaning import delete_unclaimed
from shotsift.index.store import Index
from shotsift.indexer.service import Indexer
from shotsift.maintenance.shared_upkeep import clean_footage

EXAMPLES = """
shotsift compact
shotsift compact --redis redis://redis --bucket s3://archive/index
"""


def add_arguments(parser: ArgumentParser) -> None:
    add_settings(parser, "segment_shots", *INDEX)


def run(arguments: Namespace, settings: IndexerSettings) -> int:
    with open_shards(settings) as shards:
        if not shards.home.snapshot().meta:
            raise BadInputError(f"there is no index in {index_place(settings)}")
        for index in shards.settled():
            _compact(index, settings.segment_shots)
        delete_unclaimed(shards.home.files, shards.home.snapshot(), time.time())
        clean_footage(shards)
        snapshots = shards.snapshots()
        if any(snapshot.damaged for snapshot in snapshots):
            raise ShotsiftError("damaged files were left as they are; run shotsift verify --repair")
        say(f"the index is compact, with {sum(each.shots for each in snapshots):,} shots")
    return 0


def _compact(index: Index, segment_shots: int) -> None:
    indexer = Indexer(index, segment_shots=segment_shots)
    if index.snapshot().sealed.marked and index.files.is_low():
        indexer.free_room()
    while indexer.migrate():
        if left := len(index.snapshot().sealed.unmigrated):
            say(f"segments left to migrate: {left:,}")
    try:
        indexer.compact(is_urgent=True)
    except DiskFullError:  # As under a quota.
        indexer.free_room()
        indexer.compact(is_urgent=True)
