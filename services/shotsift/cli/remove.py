"""Removes files, a channel or expired sources from the index, or stops reading them."""

import os
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Sequence, Set
from contextlib import suppress
from functools import partial
from pathlib import Path

from shotsift.app.storage import live_channels, open_lease_store, open_shards
from shotsift.cli.confirming import ask, is_surprising
from shotsift.cli.options import INDEX, RETENTION, SERVER, add_settings, named_path
from shotsift.cli.remove_by_request import remove_by_request
from shotsift.cli.text import say
from shotsift.config.groups import IndexerSettings, StoreSettings
from shotsift.config.settings import Settings
from shotsift.core.errors import BadInputError, DiskFullError
from shotsift.index.shards import Shards
from shotsift.index.snapshot import Snapshot
from shotsift.indexer.erasure import tidy_after_removal
from shotsift.indexer.retention import expired, is_limited, policy_in_force
from shotsift.indexer.service import Indexer
from shotsift.indexer.sources import sources_under
from shotsift.maintenance.retention import Retention, describe_source
from shotsift.maintenance.shared_upkeep import clean_footage, expire_guide, known_channels
from shotsift.media.discovery import absolute

EXAMPLES = """
shotsift remove ~/recordings/2019
shotsift remove --channel sport --stop --server localhost:50051
shotsift remove --expired --keep-days 90
"""


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("paths", nargs="*", metavar="PATH", help="a file or a folder")
    parser.add_argument("--channel", default="", metavar="NAME", help="remove this whole channel")
    parser.add_argument("--expired", action="store_true", help="remove what is past its retention")
    parser.add_argument("--yes", "-y", action="store_true", help="do not ask before removing many")
    parser.add_argument("--id", default="", help="a request, as shotsift add --list shows it")
    instead = parser.add_mutually_exclusive_group()
    text = "only stop reading what shotsift add asked for; its shots stay"
    instead.add_argument("--stop", action="store_true", help=text)
    text = "only take a request that has ended off the list; its shots stay"
    instead.add_argument("--forget", action="store_true", help=text)
    add_settings(parser, "segment_shots", *RETENTION, *SERVER, *INDEX)


def run(arguments: Namespace, settings: Settings) -> int:
    paths = [*map(named_path, arguments.paths)]
    if [bool(paths), bool(arguments.channel), bool(arguments.id), arguments.expired].count(
        True
    ) != 1:
        raise BadInputError("give either paths, --channel NAME, --id ID or --expired")
    if settings.server or arguments.stop or arguments.forget or arguments.id:
        return remove_by_request(arguments, settings)
    with open_shards(settings) as shards:
        indexes = shards.settled()
        if arguments.expired:
            counts = {"expired": _remove_expired(settings, shards, arguments.yes)}
        elif arguments.channel:
            name = arguments.channel
            counts = {name: _remove_channel(settings, shards, name.casefold(), arguments.yes)}
        else:
            counts = _remove_files(shards, paths, arguments.yes)
        if any(counts.values()):
            clean_footage(shards)
            for index in indexes:
                tidy_after_removal(index)
                with suppress(DiskFullError):  # The next writer does it.
                    Indexer(index, segment_shots=settings.segment_shots).compact()
            if any(index.snapshot().sealed.marked for index in indexes):
                say("the shots are out of every search; shotsift compact frees their room now")
    for what, count in counts.items():
        found = count or arguments.expired
        say(f"{what}: sources removed: {count}" if found else f"error: {what}: not in the index")
    return int(not (all(counts.values()) or arguments.expired))


def _remove_files(shards: Shards, paths: list[Path], is_confirmed: bool) -> dict[str, int]:
    places = {str(p): os.fsencode(p.resolve() if p.is_dir() else absolute(p)) for p in paths}
    every = [*places.values()]
    if not is_confirmed:
        # The root is what "$UNSET/" gives.
        named = 0 if b"/" in every else len(every)
        _confirm(shards.snapshots(), partial(sources_under, paths=every), named)
    counts = dict.fromkeys(places, 0)
    for index in shards:
        for name, place in places.items():
            counts[name] += len(index.snapshot().sources.under([place]))
        Indexer(index).forget_files(every)
    return counts


def _remove_channel(settings: StoreSettings, shards: Shards, name: str, is_confirmed: bool) -> int:
    def choose(snapshot: Snapshot) -> set[str]:
        return snapshot.sources.ids_on_channel(name)

    if not is_confirmed:
        _confirm(shards.snapshots(), choose, named=1)
    removed = sum(len(Indexer(index).remove(choose)) for index in shards)
    with open_lease_store(settings) as lease_store:
        lease_store.forget(name)
    return removed


def _remove_expired(settings: IndexerSettings, shards: Shards, is_confirmed: bool) -> int:
    now = time.time()
    if not is_limited(policy := policy_in_force(settings, shards.home.snapshot())):
        raise BadInputError("no retention is set; give --keep-days or --keep-channel-days")
    channels = partial(known_channels, shards, partial(live_channels, settings))
    retentions = [Retention(index, policy, channels) for index in shards]
    if unknown := retentions[0].unknown_channels():
        raise BadInputError(f"the index has no channel {', '.join(unknown)}")
    if not is_confirmed:
        _confirm(shards.snapshots(), partial(expired, policy, now_seconds=now), named=None)
    removed = [source for retention in retentions for source in retention.remove(now)]
    expire_guide(shards, policy, now)
    for source in removed:
        say(f"removed {describe_source(source)}")
    return len(removed)


def _confirm(
    snapshots: Sequence[Snapshot], choose: Callable[[Snapshot], Set[str]], named: int | None
) -> None:
    """Asks if more would go than the user has `named`. With None, it asks about any source."""
    chosen = [(snapshot, source_id) for snapshot in snapshots for source_id in choose(snapshot)]
    sources = sum(len(snapshot.sources) for snapshot in snapshots)
    if chosen and (named is None or is_surprising(len(chosen), sources, named)):
        ask(len(chosen), sources, sum(snapshot.shots_by_source[i] for snapshot, i in chosen))
