"""Lets readers of several shards see a source once while it moves from one to another.

The old shard marks it as leaving, the new one gets a copy, and the old one drops it with the mark.
If the new shard starts with more of its shots, it has the mark instead, until the move ends.
Each of those steps gives its shard a new stamp. If a reader finds every stamp as it was before it
began, then no step fell between its reads of two shards.
"""

import json
import uuid
from collections.abc import Collection, Mapping, Sequence

from shotsift.index.edit import Edit
from shotsift.index.masks import Masks, in_all
from shotsift.index.snapshot import Snapshot
from shotsift.storage.catalog import Catalog, Changes


class MovedError(Exception):
    """Read again: a step of a move may have fallen between the snapshots of two shards."""


def check_stamps(
    found: Mapping[int, str], before: Mapping[int, str], latest: dict[int, str]
) -> None:
    """Keeps what a reader has `found` in `latest`, which it had copied to `before` as it began."""
    if any(stamp != before.get(shard, "") for shard, stamp in found.items()):
        latest.update(found)
        raise MovedError


def stamp_of(snapshot: Snapshot) -> str:
    return snapshot.meta.get("moves", "")


def note_step(edit: Edit, source_id: str, *, is_leaving: bool | None = None) -> None:
    """With `is_leaving`, it also sets or clears the source's mark."""
    edit.put("meta", "moves", uuid.uuid4().hex.encode())
    if is_leaving is not None:
        marked = {*leaving(edit.before)} - {source_id} | ({source_id} if is_leaving else set())
        edit.put("meta", "leaving", json.dumps(sorted(marked)).encode() if marked else None)


def leaving(snapshot: Snapshot) -> dict[str, int]:
    """Gives how many shots each leaving source has in this shard."""
    marked = json.loads(text) if (text := snapshot.meta.get("leaving")) else ()
    return {i: snapshot.shots_by_source[i] for i in marked if i in snapshot.sources}


def hidden_by_shard(leaving_by_shard: Mapping[int, Mapping[str, int]]) -> dict[int, list[str]]:
    """Gives the sources that each shard must leave out, as the shard that they leave answers.

    If a source is leaving two shards, the one with more of its shots answers.
    """
    every = ((n, shard, i) for shard, own in leaving_by_shard.items() for i, n in own.items())
    shown = {source_id: shard for _, shard, source_id in sorted(every)}
    return {shard: [i for i, at in shown.items() if at != shard] for shard in leaving_by_shard}


def without(masks: Masks, snapshot: Snapshot, source_ids: Collection[str]) -> Masks:
    """Takes these sources' shots out of a shard's masks."""
    holding = {s for i in source_ids for s in snapshot.segments_of(i) if s in masks}
    if not holding:
        return masks
    fewer = {s: in_all([masks[s], ~s.table.rows_of_sources(source_ids)]) for s in holding}
    return {s: m for s, m in {**masks, **fewer}.items() if m is None or m.any()}


def read_together(catalogs: Sequence[Catalog]) -> list[Changes]:
    """Gives every catalog's entries, such that no source falls between two of them."""
    entries: list[Changes] = [{} for _ in catalogs]
    stamps: list[bytes | None] = [None] * len(catalogs)
    revisions = [""] * len(catalogs)
    while True:
        for shard, catalog in enumerate(catalogs):
            update = catalog.changes_since(revisions[shard])
            both = update.changes if update.is_whole else entries[shard] | update.changes
            entries[shard] = {key: value for key, value in both.items() if value is not None}
            revisions[shard] = update.revision
        if stamps == (now := [own.get("meta/moves") for own in entries]):
            return entries
        stamps = now
