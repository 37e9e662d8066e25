"""Keeps the running ranges true when shots leave the index."""

from collections.abc import Iterable, Mapping, Set

from shotsift.index.edit import Edit
from shotsift.index.records import Range
from shotsift.index.segment import Segment
from shotsift.index.snapshot import Snapshot


def recompute_ranges(edit: Edit) -> None:
    """Reads the ranges of every segment."""
    _put(edit, _joined(edit.after().segments))


def narrow_ranges(edit: Edit, names: Set[str]) -> None:
    """Follows a removal from these segments and the tail.

    The other segments are read only if a concept's lowest or highest score is gone.
    """
    before, after = edit.before, edit.after()
    if before.sealed.set_aside:  # The ranges may still count their shots.
        return _put(edit, _joined(after.segments))
    was, now = (_joined(_some(each, names)) for each in (before, after))
    ranges = dict(before.ranges)
    for bank, old in was.items():
        if not (bank in ranges and (new := _narrowed(ranges[bank], old, now.get(bank)))):
            return _put(edit, _joined(after.segments))
        ranges[bank] = new
    return _put(edit, ranges)


def _narrowed(whole: Range, old: Range, new: Range | None) -> Range | None:
    """Puts `new` in the place of a part of `whole`. Gives None if that moves an end."""
    is_lowest, is_highest = old.minimum <= whole.minimum, old.maximum >= whole.maximum
    total, shots = whole.total - old.total, whole.shots - old.shots
    if new:
        is_lowest &= new.minimum > whole.minimum
        is_highest &= new.maximum < whole.maximum
        total, shots = total + new.total, shots + new.shots
    if is_lowest.any() or is_highest.any() or whole.shots <= old.shots:
        return None
    return Range(whole.minimum, whole.maximum, total, shots)


def _some(snapshot: Snapshot, names: Set[str]) -> list[Segment]:
    present = filter(snapshot.sealed.segments.__contains__, names)
    return [*map(snapshot.segments.named, present), *snapshot.segments.tail]


def _joined(segments: Iterable[Segment]) -> dict[str, Range]:
    ranges: dict[str, Range] = {}
    for segment in segments:
        for bank, own in segment.ranges.items():
            ranges[bank] = own | ranges.get(bank)
    return ranges


def _put(edit: Edit, ranges: Mapping[str, Range]) -> None:
    for bank in edit.before.ranges.keys() | ranges.keys():
        edit.put("range", bank, ranges[bank].to_bytes() if bank in ranges else None)
