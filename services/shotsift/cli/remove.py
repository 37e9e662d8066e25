"""shotsift remove"""

import os
from argparse import Namespace
from functools import partial

from shotsift.app.settings import Settings
from shotsift.app.storage import open_index
from shotsift.cli.text import say
from shotsift.core.records import is_under
from shotsift.index.snapshot import Snapshot
from shotsift.indexer.service import Indexer
from shotsift.media.discovery import absolute


def run(arguments: Namespace, settings: Settings) -> int:
    failed = False
    with open_index(settings) as index:
        for path in arguments.paths:
            place = os.fsencode(path.resolve() if path.is_dir() else absolute(path))
            if removed := Indexer(index, segment_shots=settings.segment_shots).remove(
                partial(_sources_under, place)
            ):
                say(f"{path}: sources removed: {len(removed)}")
            else:
                say(f"error: {path}: nothing there is in the index")
                failed = True
    return int(failed)


def _sources_under(place: bytes, snapshot: Snapshot) -> set[str]:
    return {i for i, source in snapshot.sources.items() if is_under(source, [place])}
