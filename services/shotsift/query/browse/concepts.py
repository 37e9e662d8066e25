"""Names the most prominent concepts of a shot, or of many."""

from collections.abc import Sequence

import numpy as np

from shotsift.concepts.methods import ZERO_SHOT, kind_of
from shotsift.concepts.vectors import Locate, read_name_vectors, read_vectors, unit
from shotsift.core.arrays import Doubles, Floats, Rows
from shotsift.index.snapshot import Place
from shotsift.index.view import IndexView
from shotsift.models.spec import BROAD_MIDPOINTS, EMBEDDING_WIDTH
from shotsift.query.browse.columns import Columns
from shotsift.v1.query_pb2 import ProminentConcept
from shotsift.v1.records_pb2 import Bank

# From this cosine between their names, a second concept adds little: knife and cleaver.
_ALIKE_COSINE = 0.5
# A concept gains this times its cosine to the whole picture, so a horse outranks its hay.
_FRAME_LOG_ODDS = 25
# A trained concept or a classifier's has no such cosine, and gets that of a usual match.
_USUAL_COSINE = 0.13
# These fit a great many shots, and say little of any.
_MINOR = {*BROAD_MIDPOINTS, "amateur footage", "home video", "low resolution", "vertical video"}
_CANDIDATES = 60


class ConceptTable:
    """It is slow to build, so callers keep it while the snapshot has the same `banks`."""

    def __init__(self, snapshot: IndexView, locate: Locate) -> None:
        self.banks = snapshot.banks
        self._columns = columns = Columns(snapshot)
        parts = [_vectors(bank, locate) for bank in (Bank(), *columns.banks)]
        self._names, self._looks = map(np.concatenate, zip(*parts, strict=True))
        self._bonuses = np.where(self._looks.any(axis=1), 0, _USUAL_COSINE)
        self._is_minor = np.array(
            [not bank.file and concept.name in _MINOR for bank, concept in columns.concepts], bool
        )
        self._has_looks = bool(self._looks.any()) and snapshot.embedding_width == EMBEDDING_WIDTH

    def of_shots(self, places: Sequence[Place], count: int) -> list[list[ProminentConcept]]:
        """Gives each shot up to `count` of the concepts that match it."""
        found: list[list[ProminentConcept]] = [[] for _ in places]
        for batch in self._columns.matches(places):
            pictures = np.zeros((len(batch.rows), EMBEDDING_WIDTH), np.float32)
            if self._has_looks:
                pictures = batch.segment.pooled_embeddings(batch.rows, EMBEDDING_WIDTH)
            confidences = _confidence(batch.log_odds)
            for shot, position in enumerate(batch.positions):
                own = np.flatnonzero(batch.shots == shot)
                columns = batch.columns[own]
                cosines = self._looks[columns] @ pictures[shot] + self._bonuses[columns]
                strengths = batch.log_odds[own] + _FRAME_LOG_ODDS * cosines
                for at in self._distinct(columns, strengths, count):
                    confidence = confidences[own[columns.searchsorted(at)]].item()
                    found[position].append(self._message(at, confidence))
        return found

    def of_span(
        self, places: Sequence[Place], shares: Doubles, count: int
    ) -> list[ProminentConcept]:
        """Takes each shot's share of the span, and gives the concepts that match the longest."""
        matched, sure = np.zeros((2, len(self._names)))
        for batch in self._columns.matches(places):
            weights = shares[batch.positions][batch.shots]
            matched += np.bincount(batch.columns, weights, len(matched))
            sure += np.bincount(batch.columns, weights * _confidence(batch.log_odds), len(sure))
        matches = np.flatnonzero(matched)
        # Confidence settles a tie.
        chosen = self._distinct(matches, matched[matches] + sure[matches] / 1e6, count)
        return [self._message(at, sure[at] / matched[at], matched[at]) for at in chosen]

    def _distinct(self, columns: Rows, strengths: Doubles, count: int) -> list[int]:
        """Chooses the strongest first and the minor ones last, and none that is like an earlier."""
        columns = columns[np.lexsort((-strengths, self._is_minor[columns]))][:_CANDIDATES]
        names, firsts = self._names[columns], self._columns.firsts[columns]
        is_alike = (names @ names.T >= _ALIKE_COSINE) | (firsts == firsts[:, None])
        chosen: list[int] = []
        is_free = np.ones(len(columns), np.bool_)
        while len(chosen) < count and is_free.any():
            chosen.append(int(columns[best := is_free.argmax()]))
            is_free &= ~is_alike[best]
        return chosen

    def _message(self, at: int, confidence: float, share: float = 0) -> ProminentConcept:
        bank, concept = self._columns.concepts[at]
        return ProminentConcept(
            name=concept.name, bank=bank.name, confidence=confidence, share=min(share, 1)
        )


def _vectors(bank: Bank, locate: Locate) -> tuple[Floats, Floats]:
    """Gives unit vectors for the concepts' names and for their looks, or zeros if it has none."""
    zeros = np.zeros((len(bank.concepts), EMBEDDING_WIDTH), np.float32)
    names = read_name_vectors(bank, locate)
    if names is None or names.shape != zeros.shape:
        return zeros, zeros
    return names, unit(read_vectors(bank, locate).vectors) if kind_of(bank) == ZERO_SHOT else zeros


def _confidence(log_odds: Floats) -> Doubles:
    confidence: Doubles = 1 / (1 + np.exp(-log_odds.astype(np.float64)))
    return confidence
