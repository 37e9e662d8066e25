"""Keeps track of where each source is, as files move and change."""

from collections.abc import Iterable

from shotsift.index.snapshot import Snapshot
from shotsift.index.store import Edit
from shotsift.v1.records_pb2 import Source


def update_sources(edit: Edit, updates: Iterable[Source]) -> None:
    stored = edit.before.sources
    changed: dict[str, Source] = {}

    def editable(source_id: str) -> Source:
        if source_id not in changed:
            changed[source_id] = Source()
            changed[source_id].CopyFrom(stored.get(source_id, Source()))
        return changed[source_id]

    for update in updates:
        source = editable(update.source_id)
        for path in _merge(source, update):
            for other in [*edit.before.source_ids_by_path.get(path, ()), *changed]:
                for location in editable(other).locations if other != source.source_id else ():
                    if location.path == path:
                        location.replaced_by = source.source_id

    for source_id, source in changed.items():
        if source != stored.get(source_id):
            edit.put("source", source_id, source.SerializeToString())


def _merge(source: Source, update: Source) -> list[bytes]:
    """Returns the paths that the source newly claims."""
    claimed = [new for new in update.locations if not new.gone and new not in source.locations]
    outdated = {new.path for new in update.locations if new.gone or new in claimed}
    locations = claimed + [old for old in source.locations if old.path not in outdated]
    if update.HasField("aired_at"):
        source.ClearField("aired_at")
    source.MergeFrom(update)
    del source.locations[:]
    source.locations.extend(locations)
    return [location.path for location in claimed]


def replaced_sources(snapshot: Snapshot) -> set[str]:
    """Sources whose every file has changed, once the new content is whole in the index."""

    def has_taken_over(source_id: str) -> bool:
        successor = snapshot.sources.get(source_id)
        return successor is None or snapshot.is_complete(successor)

    return {
        source.source_id
        for source in snapshot.sources.values()
        if source.locations
        and all(
            place.replaced_by and has_taken_over(place.replaced_by) for place in source.locations
        )
    }
