"""Says on what each kind of term is scored: a frame's patches, whole frames, or text."""

import numpy as np

from shotsift.concepts.methods import is_on_patches
from shotsift.concepts.vectors import Locate, built_in_path, patch_axes, read_vectors
from shotsift.index.patches import PatchQueries
from shotsift.index.snapshot import Place, Snapshot
from shotsift.query.plan.planner import PhraseEncoder
from shotsift.query.terms.concept import ConceptTerm
from shotsift.query.terms.crop import CropTerm
from shotsift.query.terms.protocol import Term
from shotsift.v1 import query_pb2 as pb


class Extents:
    def __init__(self, snapshot: Snapshot, encode: PhraseEncoder, locate: Locate) -> None:
        self._snapshot, self._encode, self._locate = snapshot, encode, locate

    def of(self, term: Term, told: pb.Term, place: Place) -> "PatchQueries | pb.Extent.ValueType":
        """Gives what scores the term on the shot's patches, or else why nothing does."""
        if isinstance(term, CropTerm):
            part, whole = term.log_odds(place[0], np.array([place[1]]))
            return pb.EXTENT_FRAME if whole > np.maximum(part, 0) else term.queries
        if isinstance(term, ConceptTerm):
            key, column = term.columns[0]
            bank = self._snapshot.banks[key]
            if not is_on_patches(bank, bank.concepts[column]):
                return pb.EXTENT_FRAME
            if not (bank.file or built_in_path(bank).exists()):  # It came with another release.
                return pb.EXTENT_UNKNOWN
            vector = read_vectors(bank, self._locate).vectors[column].copy()
        elif told.route in (pb.ROUTE_PHRASE, pb.ROUTE_SENTENCE):
            vector = self._encode(self._snapshot.model, told.concept)[0]
        else:
            return pb.EXTENT_FRAME if told.route == pb.ROUTE_EXAMPLES else pb.EXTENT_TEXT
        return PatchQueries(vector[None], patch_axes()["queries"])
