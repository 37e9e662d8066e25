"""The concepts that match some shots, beside a plain reading of every score."""

import numpy as np
import pytest
from scores import bank, registration, scored, scratch_index

from shotsift.core.records import bank_key
from shotsift.indexer.service import Indexer
from shotsift.query.browse import columns
from shotsift.v1.records_pb2 import Calibration


def test_comparing_codes_loses_no_match_and_a_name_counts_once(monkeypatch):
    monkeypatch.setattr(columns, "_BATCH_SCORES", 30)
    random = np.random.default_rng(0)
    first, second = bank("first", "a", "b", "never", "flat"), bank("second", "b", "c")
    for concept in (*first.concepts, *second.concepts):
        concept.calibration.CopyFrom(Calibration(midpoint=0.25, spread=2))
    with scratch_index() as index:
        indexer = Indexer(index, segment_shots=20)
        indexer.register(registration(first, second))
        for start in range(1, 50, 7):
            shots = []
            for number in range(start, start + 7):
                a, b, other, c = random.normal(0.25, 1, 4)
                banks = [(second, [other, c]), (first, [a, b, a - 99, 0.25])]
                shots.append(scored(number, *banks[: 1 + bool(number % 3)]))
            indexer.store(shots)
        snapshot = index.snapshot()
        places = [snapshot.locate(("a", number)) for number in range(49, 0, -1)]
        table, expected = columns.Columns(snapshot), {}
        for position, (segment, row) in enumerate(places):
            for own in (second, first):
                for layer in segment.scores.get(bank_key(own), ()):
                    for scores in layer.values(segment.find(layer, np.array([row]))[1]):
                        for concept, score in zip(own.concepts, scores, strict=True):
                            expected[position, concept.name] = (score - 0.25) / 2
        found = [
            ((batch.positions[shot], table.concepts[column][1].name), log_odds)
            for batch in table.matches(places)
            for shot, column, log_odds in zip(*batch[3:], strict=True)
        ]
        assert snapshot.sealed.segments and snapshot.tail and len(found) == len(dict(found))
        assert dict(found) == pytest.approx({k: odds for k, odds in expected.items() if odds >= 0})
