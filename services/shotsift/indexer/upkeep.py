"""Work that keeps an index in shape: retention and compaction."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from shotsift.core.records import aired_until_micros
from shotsift.index.checkpoints import files_named
from shotsift.index.snapshot import Snapshot
from shotsift.index.store import Edit
from shotsift.indexer.sealing import write_segment

DAY_SECONDS = 86_400


@dataclass(frozen=True)
class Retention:
    """Days to keep, where 0 is for ever. Channels are in lower case."""

    days: float = 0
    days_by_channel: Mapping[str, float] = field(default_factory=dict)

    def expired(self, snapshot: Snapshot, now_seconds: float) -> set[str]:
        """Sources that ended on air too long ago, or were indexed then if they have no air time."""
        expired = set()
        for source in snapshot.sources.values():
            days = self.days_by_channel.get(source.channel.casefold(), self.days)
            ended = source.seen_micros / 1e6
            if source.HasField("aired_at") and (source.address or source.HasField("total_shots")):
                ended = aired_until_micros(source) / 1e6
            if days and ended < now_seconds - days * DAY_SECONDS:
                expired.add(source.source_id)
        return expired


def small_segments(snapshot: Snapshot, segment_shots: int) -> list[str]:
    """Segments that are less than half full, as many as make one. None unless there are two."""
    names, shots = [], 0
    for name, segment in sorted(snapshot.sealed.segments.items()):
        if 2 * segment.table.size < segment_shots and shots < segment_shots:
            names.append(name)
            shots += segment.table.size
    return names if len(names) > 1 else []


def merge_segments(edit: Edit, names: list[str]) -> None:
    """The running ranges stay as they are, since the same shots stay."""
    sealed = edit.before.sealed
    for name in names:
        edit.put("segment", name, None)
    write_segment(edit, names[0], (r for name in names for r in sealed.segments[name].records()))
    edit.obsolete_files |= files_named(sealed.manifests[name] for name in names)
