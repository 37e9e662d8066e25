"""Copies what all shards need from the home shard: the model, banks, standing queries and guide."""

import logging
from collections.abc import Mapping

from google.protobuf.message import Message

from shotsift.core.deadline import lock_timeout
from shotsift.core.errors import ShotsiftError
from shotsift.index.files import copy_file
from shotsift.index.shards import Shards
from shotsift.index.snapshot import Snapshot
from shotsift.index.store import Edit, Index
from shotsift.indexer.banks import drop_banks

_SHARED_META = ("model", "embedding_width", "added", "dropped", "guide")
_LOCK_SECONDS = 5


def follow(home: Index, shard: Index) -> None:
    """Brings a shard up to date. It is safe to repeat, and writes only if something differs."""

    def copy(wanted: Snapshot) -> None:
        if wanted.meta and _differs(wanted, shard.snapshot()):
            with shard.edit() as edit:
                # Read under the lock, so that a slow follower cannot undo a later one's work.
                _copy(home, home.snapshot(), edit)

    if shard is not home:
        home.read(copy)


def follow_all(shards: Shards) -> None:
    """Runs after a write to the home shard. A shard that fails catches up in its housekeeping."""
    for number, shard in enumerate(shards):
        try:
            with lock_timeout(_LOCK_SECONDS):
                follow(shards.home, shard)
        except ShotsiftError as error:
            logging.getLogger(__name__).warning("shard %d gets the change later: %s", number, error)


def _differs(home: Snapshot, own: Snapshot) -> bool:
    return (
        any(home.meta.get(name, "") != own.meta.get(name, "") for name in _shared_meta(home))
        or bool(_changed(home.banks, own.banks))
        or home.queries != own.queries
    )


def _copy(home: Index, wanted: Snapshot, edit: Edit) -> None:
    own = edit.before
    if own.model and wanted.model not in ("", own.model):
        raise ShotsiftError(f"a shard was made with {own.model}, and the home with {wanted.model}")
    # A bank that the home merely lacks is kept, as the home may have lost its latest writes.
    if dropped := wanted.dropped_banks & own.banks.keys():
        drop_banks(edit, dropped)
    banks = _changed(wanted.banks, own.banks)
    for name in {*(wanted.banks[key].file for key in banks), wanted.guide_file.name} - {""}:
        # The shard finds a file missing that is damaged at home, and sets it aside too.
        if name not in own.files and name not in wanted.damaged:
            edit.new_files.append(name)
            copy_file(home.files, edit.files, name)
    for key in banks:
        edit.put("bank", key, wanted.banks[key].SerializeToString())
    for key in _changed(wanted.queries, own.queries):
        edit.put("query", key, wanted.queries[key].SerializeToString())
    for key in own.queries.keys() - wanted.queries.keys():
        edit.put("query", key, None)
    for name in _shared_meta(wanted):
        edit.put("meta", name, wanted.meta.get(name, "").encode() or None)
    edit.obsolete_files |= own.files - edit.after().files


def _shared_meta(home: Snapshot) -> tuple[str, ...]:
    return _SHARED_META if home.model else _SHARED_META[2:]


def _changed(wanted: Mapping[str, Message], own: Mapping[str, Message]) -> list[str]:
    return [key for key, value in wanted.items() if own.get(key) != value]
