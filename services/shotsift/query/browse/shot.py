"""Gathers what the index knows of one shot."""

from shotsift.core.records import KIND_NAMES, present_locations
from shotsift.index.joined import parts_of
from shotsift.index.records import TEXT_LAYERS
from shotsift.index.snapshot import Place, Snapshot
from shotsift.index.view import IndexView
from shotsift.query.browse.concepts import ConceptTable
from shotsift.query.collect.hits import describe
from shotsift.v1.query_pb2 import GetShotResponse, Hit
from shotsift.v1.records_pb2 import Source

_NEIGHBOURS, _CONCEPTS, _MAX_AIRINGS = 4, 12, 100


def describe_shot(place: Place, snapshot: Snapshot, table: ConceptTable) -> GetShotResponse:
    (shot,), (segment, row) = describe([place], snapshot), place
    source, layers = snapshot.sources[shot.source_id], segment.layers_at(row)
    numbers = range(shot.shot_number - _NEIGHBOURS, shot.shot_number + _NEIGHBOURS + 1)
    places = [at for number in numbers if (at := snapshot.locate((shot.source_id, number)))]
    around = describe(places, snapshot)
    scored = {snapshot.banks[key].name for key in layers & snapshot.banks.keys()}
    is_partial = may_air_in_other_shards(shot, snapshot.shards)
    airings = [] if is_partial else other_airings(shot, source, snapshot)
    return GetShotResponse(
        shot=shot,
        before=[hit for hit in around if hit.shot_number < shot.shot_number],
        after=[hit for hit in around if hit.shot_number > shot.shot_number],
        concepts=table.of_shots([place], _CONCEPTS)[0],
        airings=describe(airings, snapshot),
        unknown_text=[KIND_NAMES[k] for k, layer in TEXT_LAYERS.items() if layer not in layers],
        unknown_banks=sorted({bank.name for bank in snapshot.banks.values()} - scored),
        frame_count=int(segment.frame_counts[row]),
        copies=[at.path.decode(errors="backslashreplace") for at in present_locations(source)],
    )


def may_air_in_other_shards(shot: Hit, shards: int) -> bool:
    """A file may have aired on any channel. Its airings are left to a caller with every shard."""
    return shards > 1 and shot.source.startswith("/")


def other_airings(shot: Hit, source: Source, snapshot: IndexView) -> list[Place]:
    """Goes by the shot's middle, since another airing may have been cut in another way."""
    middle = (shot.start_seconds + shot.end_seconds) / 2
    parts = parts_of(snapshot) if source.fingerprint else ()
    alike = (other for part in parts for other in part.sources.with_fingerprint(source.fingerprint))
    others = [other for other in alike if other.source_id != source.source_id]
    others = [other for other in others if other.programme == source.programme]
    others.sort(key=lambda s: (not s.HasField("aired_at"), s.aired_at.seconds, s.source_id))
    places = []
    for other in others[:_MAX_AIRINGS]:
        for segment in snapshot.segments_of(other.source_id):
            table = segment.table
            rows = table.rows_by_source[other.source_id]
            own = slice(rows.start, rows.stop)
            is_shown = (table.starts[own] <= middle) & (middle < table.ends[own])
            places += [(segment, rows[at]) for at in is_shown.nonzero()[0][:1].tolist()]
    return places
