"""Chooses the shots of a bulk export, and reads them a batch at a time."""

from collections.abc import Generator, Iterator
from functools import partial
from itertools import islice

import numpy as np
import pyarrow as pa

from shotsift.api.export.hits import matches, places_of
from shotsift.core.arrays import Rows
from shotsift.core.deadline import check_time
from shotsift.core.errors import BadInputError
from shotsift.core.memory import holding, memory_scope
from shotsift.footage.export.columns import Columns
from shotsift.footage.export.parquet import parquet_memory, parquet_pieces
from shotsift.index.joined import IndexReader, parts_of
from shotsift.index.masks import numbers_by_source
from shotsift.index.moves import hidden_by_shard, leaving, without
from shotsift.index.records import ShotKey
from shotsift.index.view import IndexView
from shotsift.query.collect.hits import describe
from shotsift.query.engine import SearchEngine
from shotsift.query.execute.filters import ShotFilter
from shotsift.v1.query_pb2 import ExportDataRequest

# Some of a source's shots, by their numbers.
_Run = tuple[str, Rows]


def export_data(
    request: ExportDataRequest, index: IndexReader, engine: SearchEngine, notes: list[str]
) -> Generator[bytes, None, None]:
    """Yields a Parquet file of the shots that are stored now. `notes` is filled first."""
    columns = Columns(index.snapshot(), request.parts, request.banks, request.concepts)
    with memory_scope():
        runs = _chosen(request, index, engine, notes)
    shots = sum(len(numbers) for _, numbers in runs)
    keys = ((source_id, number) for source_id, numbers in runs for number in numbers.tolist())

    def batches() -> Iterator[pa.Table]:
        # Each has its own snapshot, since a merge may delete files under a slow reader.
        while some := list(islice(keys, columns.batch_shots)):
            check_time()
            yield index.read(partial(_batch, columns, some))

    with holding(parquet_memory(columns, shots)):
        yield from parquet_pieces(columns.schema, batches())


def _chosen(
    request: ExportDataRequest, index: IndexReader, engine: SearchEngine, notes: list[str]
) -> list[_Run]:
    search = request.search
    if request.shots and request.HasField("search"):
        raise BadInputError("give a search or shots, and not both")
    if search.query.strip() or search.examples:
        return [(h.source_id, np.array([h.shot_number])) for h in matches(engine, search, notes)]

    def read(snapshot: IndexView) -> list[_Run]:
        notes.clear()
        if request.shots:
            places = places_of(request.shots, snapshot, notes).values()
            facts = (segment.table.facts(row) for segment, row in places)
            return [(source_id, np.array([number])) for _, source_id, number, *_ in facts]
        filters = [(ShotFilter(search, part), part) for part in parts_of(snapshot)]
        runs: list[_Run] = []
        hidden = hidden_by_shard(dict(enumerate(map(leaving, parts_of(snapshot)))))
        for shard, (own, part) in enumerate(filters):
            for segment, mask in without(own.masks(part), part, hidden[shard]).items():
                runs += numbers_by_source(segment, mask)
        said = filters[0][0].notes([own.sources() for own, _ in filters])
        notes.extend(said or ([] if runs else ["no shot passes the filters"]))
        if damaged := snapshot.sealed.shots_set_aside:
            notes.append(
                f"{damaged:,} shots are set aside as damaged; run shotsift verify --repair"
            )
        return runs

    return index.read(read)


def _batch(columns: Columns, keys: list[ShotKey], snapshot: IndexView) -> pa.Table:
    places = [*filter(None, map(snapshot.locate, keys))]
    return columns.table(describe(places, snapshot), places)
