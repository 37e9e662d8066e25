"""Records which shots got text after they were stored, for the standing queries to check again."""

from collections import defaultdict
from collections.abc import Iterable

from shotsift.index.records import TEXT_LAYERS, ShotRecord
from shotsift.index.store import Edit
from shotsift.v1.storage_pb2 import TextArrivals

# Of each kind in a source. Older ones are joined, which at worst has a shot checked once more.
_MOST_ARRIVALS = 8


def note_arrivals(edit: Edit, late: Iterable[ShotRecord], micros: int) -> None:
    numbers = defaultdict(list)
    for record in late:
        for kind in (kind for kind, name in TEXT_LAYERS.items() if name in record.layers):
            numbers[record.shot.source_id, kind].append(record.shot.number)
    changed: dict[str, TextArrivals] = defaultdict(TextArrivals)
    for (source_id, kind), some in numbers.items():
        if source_id not in changed:
            changed[source_id].CopyFrom(edit.before.text_arrivals.get(source_id, TextArrivals()))
        arrivals = changed[source_id].arrivals
        arrivals.add(micros=micros, kind=kind, first=min(some), last=max(some))
        if len(own := [arrival for arrival in arrivals if arrival.kind == kind]) > _MOST_ARRIVALS:
            oldest, heir = own[:2]
            heir.first, heir.last = min(heir.first, oldest.first), max(heir.last, oldest.last)
            arrivals.remove(oldest)
    for source_id, record_of_source in changed.items():
        edit.put("arrivals", source_id, record_of_source.SerializeToString())
        edit.put("clock", "text", str(micros).encode())
