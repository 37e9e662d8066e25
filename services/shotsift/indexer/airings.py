"""Gives every airing of a file's content all the shots and layers that any of them has.

What arrives for one airing is stored for each. What was stored before an airing came is copied when
its source's closing message arrives. So the order of the messages does not matter.
"""

from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from dataclasses import replace

from shotsift.core.airings import shared_id
from shotsift.index.records import ShotRecord
from shotsift.index.snapshot import Snapshot, by_segment
from shotsift.index.store import Edit
from shotsift.indexer.repair import records_at
from shotsift.indexer.tail import append_new
from shotsift.v1.records_pb2 import Source


def airings_for(snapshot: Snapshot, news: Source) -> list[Source]:
    """Gives the sources that a message's shot is for. Its own may be gone, and others left."""
    airings = snapshot.airings_of(news) if news.fingerprint else [news]
    gone = news.source_id if snapshot.was_removed(news) else ""
    return [source for source in airings if source.source_id != gone]


def for_each_airing(record: ShotRecord, airings: Iterable[Source]) -> Iterator[ShotRecord]:
    for airing in airings:
        shot = copy(record.shot)
        shot.source_id = airing.source_id
        shot.shot_id = shared_id(shot.shot_id) + airing.shot_suffix
        yield replace(record, shot=shot)


def shots_to_copy(snapshot: Snapshot, source_id: str) -> tuple[str, list[int]]:
    """Gives another airing's id, and the numbers of its shots that have what this one's lack."""
    source = snapshot.sources.get(source_id, Source())
    others = [other for other in snapshot.airings_of(source) if other.source_id != source_id]
    if not others:
        return "", []
    fullest = snapshot.fullest(others).source_id
    own = {shot.number: layers for shot, layers in snapshot.shots_of(source_id)}
    shots = snapshot.shots_of(fullest)
    return fullest, [shot.number for shot, layers in shots if layers - own.get(shot.number, set())]


def copy_shots(edit: Edit, from_id: str, to_id: str, numbers: Sequence[int]) -> None:
    before = edit.before
    if to_id in before.sources:
        places = [place for number in numbers if (place := before.locate((from_id, number)))]
        records = (r for segment, _, rows in by_segment(places) for r in records_at(segment, rows))
        target = [before.sources[to_id]]
        append_new(edit, [each for record in records for each in for_each_airing(record, target)])
