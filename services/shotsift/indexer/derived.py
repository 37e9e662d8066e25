"""Scores the added banks that need only frame embeddings, for new shots and for stored ones."""

from collections.abc import Iterable, Sequence

import numpy as np

from shotsift.concepts.methods import is_derived
from shotsift.concepts.vectors import Locate, read_vectors
from shotsift.core.arrays import Bools, Floats
from shotsift.core.records import ConceptVectors, bank_key
from shotsift.index.files import ArrayDict
from shotsift.index.layers import EVERY, Embeddings, pack_layer, pack_scores
from shotsift.index.mapping import map_file
from shotsift.index.records import EMBEDDINGS, Range, ShotRecord
from shotsift.index.safetensors_format import view_arrays
from shotsift.index.snapshot import Snapshot
from shotsift.index.store import Edit
from shotsift.indexer.sealing import add_layers
from shotsift.v1.storage_pb2 import SegmentManifest

_CONCEPTS_AT_ONCE = 128


class DerivedBanks:
    def __init__(self, locate: Locate) -> None:
        self._locate = locate
        self._vectors: dict[str, ConceptVectors | None] = {}

    def current(self, snapshot: Snapshot) -> dict[str, ConceptVectors]:
        known, self._vectors = self._vectors, {}
        for bank in snapshot.added_banks:
            if bank.file in snapshot.damaged:
                continue  # Indexing goes on without it.
            key = bank_key(bank)
            if key not in known:
                known[key] = read_vectors(bank, self._locate) if is_derived(bank) else None
            self._vectors[key] = known[key]
        return {key: vectors for key, vectors in self._vectors.items() if vectors}

    def completed(self, snapshot: Snapshot, records: Sequence[ShotRecord]) -> list[ShotRecord]:
        """Gives the records with the added banks' scores filled in."""
        results = [record.joined(record) for record in records]
        embedded = [record for record in results if EMBEDDINGS in record.layers]
        if embedded and (banks := self.current(snapshot)):
            frames = [record.layers[EMBEDDINGS] for record in embedded]
            layer = Embeddings(pack_layer(EMBEDDINGS, np.arange(len(frames)), frames))
            for key, vectors in banks.items():
                for record, scores in zip(embedded, _scores(layer, vectors), strict=True):
                    record.layers.setdefault(key, scores)
        return results

    def add_to_segments(self, edit: Edit, key: str, names: Iterable[str]) -> None:
        """Writes the bank's scores for these segments as new layer files, bypassing the tail."""
        before = edit.before
        if (vectors := self.current(before).get(key)) is None:
            return
        running = before.ranges.get(key)
        for name in before.sealed.manifests.keys() & names:
            segment, manifest = before.sealed.segments[name], SegmentManifest()
            manifest.CopyFrom(before.sealed.manifests[name])
            lacks = segment.extended(before.sorted_tail[1].get(name, {})).lacks_scores(key)
            for file in [e.file for e in manifest.layers if e.layer == EMBEDDINGS]:
                # A whole file is checked in an eighth of the time that its blocks would take.
                layer = Embeddings(view_arrays(map_file(self._locate(file))))
                if (lacking := lacks[layer.rows]).any():
                    arrays = _packed_scores(layer, vectors, lacking)
                    add_layers(manifest, segment.table, [(key, arrays)], edit.write_file)
                    ends = arrays["minimum"], arrays["maximum"]
                    running = Range(*ends, arrays["total"], len(arrays["rows"])) | running
                    edit.put("segment", name, manifest.SerializeToString())
                    edit.put("range", key, running.to_bytes())


def _scores(layer: Embeddings, concepts: ConceptVectors, some: slice = EVERY) -> Floats:
    """Scores the layer's shots from their embeddings, as (shots, concepts)."""
    products = layer.similarities(concepts.vectors[some])
    return np.ascontiguousarray(products.T + concepts.biases[some])


def _packed_scores(layer: Embeddings, concepts: ConceptVectors, chosen: Bools) -> ArrayDict:
    """Takes a few concepts at a time, as a large segment has a third of a million frames."""
    rows, parts = layer.rows[chosen], []
    for start in range(0, len(concepts.vectors), _CONCEPTS_AT_ONCE):
        scores = _scores(layer, concepts, slice(start, start + _CONCEPTS_AT_ONCE))
        parts.append(pack_scores(rows, scores[chosen].T))
    names = parts[0].keys() - {"rows"}
    return {name: np.concatenate([part[name] for part in parts]) for name in names} | {"rows": rows}
