"""Turns shots and pictures that were marked right or wrong into something to look for."""

from collections.abc import Callable, MutableSequence, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from shotsift.concepts.vectors import unit
from shotsift.core.arrays import Floats
from shotsift.core.errors import BadInputError
from shotsift.core.limits import MAX_EXAMPLE_PICTURES, MAX_EXAMPLES
from shotsift.index.masks import count_chosen, in_all
from shotsift.index.patches import PATCH_CODES
from shotsift.index.snapshot import Place, Snapshot
from shotsift.models.spec import EXAMPLE_MIDPOINT, EXAMPLE_SPREAD
from shotsift.query.terms.crop import CropTerm, crop_direction
from shotsift.query.terms.protocol import Term
from shotsift.query.terms.vector import VectorTerm
from shotsift.v1.query_pb2 import PICTURE_AS_AUTO, PICTURE_AS_WHOLE, Example
from shotsift.v1.records_pb2 import Calibration

if TYPE_CHECKING:
    from shotsift.media.crops import Crop

# Maps a model's identity and a picture file's bytes to a unit vector.
PictureEncoder = Callable[[str, bytes], Floats]
# Maps a model's identity and some crops to how their patches differ from the rest of a frame.
CropEncoder = Callable[[str, Sequence["Crop"]], Floats]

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


def with_crops(
    whole: VectorTerm,
    examples: Sequence[Example],
    snapshot: Snapshot,
    encode: CropEncoder,
    notes: MutableSequence[str],
) -> Term:
    """Gives a term that also finds the right pictures small in a frame, if any is a crop."""
    pictures = [
        example
        for example in examples
        if example.HasField("picture")
        and not example.wrong
        and example.picture_as != PICTURE_AS_WHOLE
    ]
    if not pictures:
        return whole
    from shotsift.media.crops import read_crop  # Video is slow to import.

    found = (read_crop(p.picture, if_it_looks_so=p.picture_as == PICTURE_AS_AUTO) for p in pictures)
    if not (crops := [*filter(None, found)]):
        notes.append(
            "the picture was compared with whole frames; to find it small, search for it as a crop"
        )
        return whole
    coded = count_chosen(
        {
            segment: in_all([mask, segment.mask_of(segment.messages.get(PATCH_CODES, ()))])
            for segment, mask in snapshot.every_shot.items()
        }
    )
    if coded:
        notes.append("the picture was taken as a crop, and sought in every part of the frame")
    if uncoded := snapshot.shots - coded:
        notes.append(
            f"{uncoded:,} of the index's {snapshot.shots:,} shots have no patch codes, so a crop "
            "is found in them only where it fills the frame"
        )
    if not coded:
        return whole
    return CropTerm(crop_direction(encode(snapshot.model, crops)), whole.vector, whole.calibration)
