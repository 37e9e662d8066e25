"""shotsift remove"""

import os
import time
from argparse import Namespace

from shotsift.app.settings import Settings
from shotsift.app.storage import open_index, open_roster
from shotsift.cli.text import say
from shotsift.core.errors import BadInputError
from shotsift.footage.cleaning import delete_unclaimed
from shotsift.indexer.service import Indexer
from shotsift.media.discovery import absolute


def run(arguments: Namespace, settings: Settings) -> int:
    if bool(arguments.paths) == bool(arguments.channel):
        raise BadInputError("give either paths or --channel NAME")
    with open_index(settings) as index:
        indexer, counts = Indexer(index, segment_shots=settings.segment_shots), {}
        for path in arguments.paths:
            place = path.resolve() if path.is_dir() else absolute(path)
            counts[path] = indexer.forget_files(os.fsencode(place))
        if name := arguments.channel.casefold():
            removed = indexer.remove(
                lambda now: {i for i, s in now.sources.items() if s.channel.casefold() == name}
            )
            with open_roster(settings) as roster:
                roster.forget(name)
            counts[arguments.channel] = len(removed)
        delete_unclaimed(index.files, index.snapshot(), time.time())
        indexer.compact()
    for what, count in counts.items():
        say(f"{what}: sources removed: {count}" if count else f"error: {what}: not in the index")
    return int(not all(counts.values()))
