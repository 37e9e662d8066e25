"""Records which stored shots got text, or their pictures, for standing queries to check again."""

import time
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from shotsift.index.records import EMBEDDINGS, TEXT_LAYERS, ShotRecord
from shotsift.index.snapshot import Snapshot
from shotsift.index.store import Edit
from shotsift.v1.storage_pb2 import TextArrivals

# Of each layer in a source. Older ones are joined, which at worst has a shot checked once more.
_MOST_ARRIVALS = 8


def note_arrivals(edit: Edit, late: Iterable[ShotRecord], micros: int) -> None:
    numbers, texts = defaultdict(list), set(TEXT_LAYERS.values())
    for record in late:
        layers = texts.intersection(record.layers)
        if EMBEDDINGS in record.layers and texts.issuperset(edit.before.layers_of(record.key)):
            layers.add(EMBEDDINGS)
        for layer in sorted(layers):
            numbers[record.shot.source_id, layer].append(record.shot.number)
    _note(edit, numbers, micros)


def note_moved(edit: Edit, source_id: str, numbers: Sequence[int]) -> None:
    """Has shots that came from another shard checked here, whenever they were stored."""
    _note(edit, {(source_id, EMBEDDINGS): numbers}, next_micros(edit.after()))


def next_micros(snapshot: Snapshot) -> int:
    """Gives the time of a new write. It is after all others, whatever the clock says."""
    return max(time.time_ns() // 1000, snapshot.newest_micros + 1, snapshot.text_micros + 1)


def _note(edit: Edit, numbers: Mapping[tuple[str, str], Sequence[int]], micros: int) -> None:
    changed: dict[str, TextArrivals] = defaultdict(TextArrivals)
    for (source_id, layer), some in numbers.items():
        if source_id not in changed:
            changed[source_id].CopyFrom(edit.before.text_arrivals.get(source_id, TextArrivals()))
        arrivals = changed[source_id].arrivals
        arrivals.add(micros=micros, layer=layer, first=min(some), last=max(some))
        if len(own := [each for each in arrivals if each.layer == layer]) > _MOST_ARRIVALS:
            oldest, heir = own[:2]
            heir.first, heir.last = min(heir.first, oldest.first), max(heir.last, oldest.last)
            arrivals.remove(oldest)
    for source_id, record_of_source in changed.items():
        edit.put("arrivals", source_id, record_of_source.SerializeToString())
        edit.put("clock", "text", str(micros).encode())
