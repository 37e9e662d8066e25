"""Turns shots and pictures that were marked right or wrong into something to look for."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from shotsift.concepts.vectors import unit
from shotsift.core.arrays import Floats
from shotsift.core.errors import BadInputError
from shotsift.core.limits import MAX_EXAMPLE_PICTURES, MAX_EXAMPLES
from shotsift.index.snapshot import Place, Snapshot
from shotsift.models.spec import EXAMPLE_MIDPOINT, EXAMPLE_SPREAD
from shotsift.query.terms.vector import VectorTerm
from shotsift.v1.query_pb2 import Example
from shotsift.v1.records_pb2 import Calibration

# Maps a model's identity and a picture file's bytes to a unit vector.
PictureEncoder = Callable[[str, bytes], Floats]

_WRONG_SHARE = 0.5


@dataclass(frozen=True)
class MarkedExample:
    vector: Floats
    wrong: bool
    # None for a picture.
    place: Place | None


def read_examples(
    examples: Sequence[Example], snapshot: Snapshot, encode: PictureEncoder
) -> list[MarkedExample]:
    pictures = (example.HasField("picture") for example in examples)
    if len(examples) > MAX_EXAMPLES or sum(pictures) > MAX_EXAMPLE_PICTURES:
        raise BadInputError(
            f"the limit is {MAX_EXAMPLES:,} examples, of which {MAX_EXAMPLE_PICTURES} are pictures"
        )
    if examples and not snapshot.model:
        raise BadInputError("examples need frame embeddings, and the index has none")
    marked = []
    for example in examples:
        if example.HasField("picture"):
            marked.append(
                MarkedExample(encode(snapshot.model, example.picture), example.wrong, None)
            )
            continue
        segment, row = place = snapshot.find(example.shot)
        (vector,) = segment.pooled_embeddings(np.array([row]), snapshot.embedding_width)
        if not vector.any():
            raise BadInputError(f"shot {segment.table.shot(row).shot_id} has no frame embeddings")
        marked.append(MarkedExample(vector, example.wrong, place))
    return marked


def rocchio_term(marked: Sequence[MarkedExample]) -> VectorTerm:
    """Makes a term by Rocchio's rule: the right examples' mean, less a share of the wrong ones'."""
    right, wrong = ([m.vector for m in marked if m.wrong == kind] for kind in (False, True))
    towards, away = (np.mean(some, axis=0) if some else 0.0 for some in (right, wrong))
    vector = unit(np.asarray(towards - _WRONG_SHARE * away))
    typical = float(np.mean(np.array(right) @ vector)) if right else 1.0
    return VectorTerm(
        vector, Calibration(midpoint=EXAMPLE_MIDPOINT * typical, spread=EXAMPLE_SPREAD)
    )
