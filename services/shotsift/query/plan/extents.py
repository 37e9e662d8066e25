"""Says on what each kind of term is scored: a frame's patches, whole frames, or text."""

import numpy as np

from shotsift.concepts.methods import is_on_patches
from shotsift.concepts.vectors import Locate, built_in_path, patch_axes, read_vectors
from shotsift.index.patches import PatchQueries
from shotsift.index.snapshot import Place, Snapshot
from shotsift.query.terms.concept import ConceptTerm
from shotsift.query.terms.crop import CropTerm
from shotsift.query.terms.phrase import PhraseTerm
from shotsift.query.terms.protocol import Term
from shotsift.query.terms.vector import VectorTerm
from shotsift.v1 import query_pb2 as pb


def scored_on(
    term: Term, snapshot: Snapshot, place: Place, locate: Locate
) -> "PatchQueries | pb.Extent.ValueType":
    """Gives what scores the term on the shot's patches, or else why nothing does."""
    if isinstance(term, PhraseTerm):
        return term.patches
    if isinstance(term, CropTerm):
        part, whole = term.log_odds(place[0], np.array([place[1]]))
        return pb.EXTENT_FRAME if whole > np.maximum(part, 0) else term.queries
    if not isinstance(term, ConceptTerm):
        return pb.EXTENT_FRAME if isinstance(term, VectorTerm) else pb.EXTENT_TEXT
    key, column = term.columns[0]
    bank = snapshot.banks[key]
    if not is_on_patches(bank, bank.concepts[column]):
        return pb.EXTENT_FRAME
    if not (bank.file or built_in_path(bank).exists()):  # It came with another release.
        return pb.EXTENT_UNKNOWN
    return PatchQueries(read_vectors(bank, locate).vectors[[column]], patch_axes()["queries"])
