"""Scored shots in bulk, as they pass from a scorer to a collector."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from shotsift.core.arrays import Doubles, Rows
from shotsift.index.snapshot import NumberedPlaces
from shotsift.query.execute.matcher import Raw


@dataclass(frozen=True)
class ScoredShots:
    # (shots, steps, 2). Only a sequence has more than one step.
    places: NumberedPlaces = field(default_factory=lambda: np.zeros((0, 1, 2), np.int64))
    scores: Doubles = field(default_factory=lambda: np.zeros(0))
    # A sequence's are left out, and read again for the few chains that become hits.
    raw: Raw = field(default_factory=dict)
    # How many shots could not be scored, as they lack some term's score.
    unknown: int = 0
    # As an `Ordering` gives them. Only the shots that a `TopK` has put in order have them.
    keys: Doubles = field(default_factory=lambda: np.zeros((0, 3)))

    @classmethod
    def of(cls, segments: Rows | int, rows: Rows, scores: Doubles, raw: Raw) -> "ScoredShots":
        places = np.empty((len(rows), 1, 2), np.int64)
        places[:, 0, 0], places[:, 0, 1] = segments, rows
        return cls(places, scores, raw)

    @classmethod
    def joined(cls, batches: Sequence["ScoredShots"]) -> "ScoredShots":
        unknown = sum(batch.unknown for batch in batches)
        if not (full := [batch for batch in batches if len(batch.scores)]):
            return cls(unknown=unknown)
        return cls(
            np.concatenate([batch.places for batch in full]),
            np.concatenate([batch.scores for batch in full]),
            {keyword: np.concatenate([b.raw[keyword] for b in full]) for keyword in full[0].raw},
            unknown,
        )

    def at(self, positions: Rows | slice) -> "ScoredShots":
        raw = {keyword: scores[positions] for keyword, scores in self.raw.items()}
        places = (
            self.places[positions]
            if isinstance(positions, slice)
            else self.places.take(positions, 0)
        )
        return ScoredShots(places, self.scores[positions], raw, self.unknown)
