"""Names the most prominent concepts of a shot, or of many."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from shotsift.concepts.calibration import calibrations_of, gains_of
from shotsift.concepts.methods import KINDS, kind_of
from shotsift.concepts.vectors import Locate, read_name_vectors
from shotsift.core.arrays import Doubles, Floats
from shotsift.core.deadline import check_time
from shotsift.index.snapshot import Place, Snapshot, by_segment
from shotsift.models.spec import BROAD_MIDPOINTS, EMBEDDING_WIDTH, GAIN_BY_FRAMES
from shotsift.v1.query_pb2 import ProminentConcept

# From this cosine between their names, a second concept adds little: knife and cleaver.
_ALIKE_COSINE = 0.5
# The most scores that are held at a time.
_BATCH_SCORES = 2**18
_CANDIDATES = 60
_NO_GAINS = np.zeros(max(GAIN_BY_FRAMES) + 2)


class _Column(NamedTuple):
    name: str
    bank: str
    # Such as `person` or `indoors`, which fit most shots.
    is_broad: bool


class ConceptTable:
    """Has a column for each concept of each bank. It is slow to build, so callers keep it."""

    def __init__(self, snapshot: Snapshot, locate: Locate) -> None:
        self.banks = snapshot.banks
        self._columns: list[_Column] = []
        self._parts: dict[str, slice] = {}
        rows, names = [], [np.zeros((0, EMBEDDING_WIDTH), np.float32)]
        # Where banks share a name, the one that a search would take comes first.
        for key, bank in sorted(
            self.banks.items(), key=lambda item: (KINDS.index(kind_of(item[1])), bool(item[1].file))
        ):
            self._parts[key] = slice(len(rows), len(rows) + len(bank.concepts))
            for concept, curve in zip(bank.concepts, calibrations_of(bank), strict=True):
                is_broad = not bank.file and concept.name in BROAD_MIDPOINTS
                self._columns.append(_Column(concept.name, bank.name, is_broad))
                gains = gains_of(bank, concept, curve)
                rows.append(
                    [curve.spread, curve.midpoint, *(_NO_GAINS if gains is None else gains)]
                )
            vectors = read_name_vectors(bank, locate)
            if vectors is None or vectors.shape[1] != EMBEDDING_WIDTH:
                vectors = np.zeros((len(bank.concepts), EMBEDDING_WIDTH), np.float32)
            names.append(vectors)
        table = np.array(rows, np.float32).reshape(-1, 2 + len(_NO_GAINS)).T
        self._spreads, self._midpoints = table[0], table[1] - table[2:]
        self._names = np.concatenate(names)
        self._is_broad = np.array([column.is_broad for column in self._columns], np.bool_)
        firsts: dict[str, int] = {}
        self._firsts = np.array(
            [firsts.setdefault(column.name, at) for at, column in enumerate(self._columns)],
            np.int64,
        )

    def of_shots(self, places: Sequence[Place], count: int) -> list[list[ProminentConcept]]:
        found: list[list[ProminentConcept]] = [[] for _ in places]
        for positions, batch in self._log_odds(places):
            for position, log_odds in zip(positions, batch, strict=True):
                for at in self._distinct(log_odds, count):
                    found[position].append(self._message(at, _confidence(log_odds[at]).item()))
        return found

    def of_span(
        self, places: Sequence[Place], shares: Doubles, count: int
    ) -> list[ProminentConcept]:
        """Takes each shot's share of the span."""
        matched, sure = np.zeros((2, len(self._columns)))
        for positions, log_odds in self._log_odds(places):
            rows, columns = (log_odds >= 0).nonzero()
            weights = shares[positions][rows]
            matched += np.bincount(columns, weights, len(matched))
            sure += np.bincount(columns, weights * _confidence(log_odds[rows, columns]), len(sure))
        return [
            self._message(at, sure[at] / matched[at], matched[at])
            for at in self._distinct(np.where(matched, matched + sure / 1000, -1), count)
        ]

    def _log_odds(self, places: Sequence[Place]) -> Iterator[tuple[list[int], Floats]]:
        """Yields some of the places' positions, and their log-odds. What is unknown is NaN."""
        width = len(self._columns)
        step = _BATCH_SCORES // max(width, 1) + 1
        seconds = np.flatnonzero(self._firsts != np.arange(width))
        for segment, positions, every in by_segment(places):
            for first in range(0, len(every), step):
                check_time()
                rows = every[first : first + step]
                scores = np.full((len(rows), width), np.nan, np.float32)
                for key in self._parts.keys() & segment.scores.keys():
                    for layer in segment.scores[key]:
                        among, own = segment.find(layer, rows)
                        if values := layer.values(segment.listed(own)):
                            scores[among, self._parts[key]] = values
                is_known = ~np.isnan(scores[:, self._firsts[seconds]])
                scores[:, seconds] = np.where(is_known, np.nan, scores[:, seconds])
                scores -= self._midpoints.take(segment.frame_counts[rows], axis=0, mode="clip")
                yield positions[first : first + step], scores / self._spreads

    def _distinct(self, strengths: Floats | Doubles, count: int) -> list[int]:
        """Chooses among the columns of 0 or more: the strongest first, and the broad ones last."""
        matches = np.flatnonzero(strengths >= 0)
        matches = matches[np.lexsort((-strengths[matches], self._is_broad[matches]))][:_CANDIDATES]
        is_alike = self._names[matches] @ self._names[matches].T >= _ALIKE_COSINE
        is_alike |= self._firsts[matches] == self._firsts[matches, None]
        chosen, is_free = [], np.ones(len(matches), np.bool_)
        while len(chosen) < count and is_free.any():
            chosen.append(int(matches[best := is_free.argmax()]))
            is_free &= ~is_alike[best]
        return chosen

    def _message(self, at: int, confidence: float, share: float = 0) -> ProminentConcept:
        name, bank, _ = self._columns[at]
        return ProminentConcept(name=name, bank=bank, confidence=confidence, share=share)


def _confidence(log_odds: Floats) -> Doubles:
    return 1 / (1 + np.exp(-log_odds.astype(np.float64)))
