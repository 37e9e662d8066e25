"""Turns shots and pictures that were marked right or wrong into something to look for."""

from collections import defaultdict
from collections.abc import Callable, MutableSequence, Sequence
from dataclasses import dataclass
from itertools import count
from typing import TYPE_CHECKING

import numpy as np

from shotsift.concepts.vectors import unit
from shotsift.core.arrays import Floats
from shotsift.core.errors import BadInputError
from shotsift.core.limits import MAX_EXAMPLE_PICTURES, MAX_EXAMPLES
from shotsift.index.records import ShotKey
from shotsift.index.shot_refs import key_of, the_only
from shotsift.index.view import IndexView
from shotsift.models.spec import EXAMPLE_MIDPOINT, EXAMPLE_SPREAD
from shotsift.query.plan.overview import may_be_crop, overview_of, questions_about
from shotsift.query.terms.crop import CropTerm, crop_direction
from shotsift.query.terms.protocol import Term
from shotsift.query.terms.vector import VectorTerm
from shotsift.v1.query_pb2 import PICTURE_AS_AUTO, Example
from shotsift.v1.records_pb2 import Calibration
from shotsift.v1.shards_pb2 import Overview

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
    shot: ShotKey | None


def check_examples(examples: Sequence[Example]) -> None:
    pictures = (example.HasField("picture") for example in examples)
    if len(examples) > MAX_EXAMPLES or sum(pictures) > MAX_EXAMPLE_PICTURES:
        raise BadInputError(
            f"the limit is {MAX_EXAMPLES:,} examples, of which {MAX_EXAMPLE_PICTURES} are pictures"
        )


def overview_for(examples: Sequence[Example], snapshot: IndexView) -> Overview:
    check_examples(examples)
    return overview_of(snapshot, questions_about(examples) if examples else None)


def read_examples(
    examples: Sequence[Example], overview: Overview, encode: PictureEncoder
) -> list[MarkedExample]:
    if examples and not overview.model:
        raise BadInputError("examples need frame embeddings, and the index has none")
    found, positions, marked = defaultdict(list), count(), []
    for shot in overview.examples:
        found[shot.position].append(shot)
    for example in examples:
        if example.HasField("picture"):
            vector, key = encode(overview.model, example.picture), None
        else:
            shot = the_only(found[next(positions)], example.shot)
            vector, key = np.frombuffer(shot.vector, "<f4"), key_of(shot.shot)
            if not vector.any():
                raise BadInputError(f"shot {shot.shot.shot_id} has no frame embeddings")
        marked.append(MarkedExample(vector, example.wrong, key))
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
    overview: Overview,
    encode: CropEncoder,
    notes: MutableSequence[str],
) -> Term:
    """Gives a term that also finds the right pictures small in a frame, if any is a crop."""
    if not (pictures := [*filter(may_be_crop, examples)]):
        return whole
    from shotsift.media.crops import read_crop  # Video is slow to import.

    found = (read_crop(p.picture, if_it_looks_so=p.picture_as == PICTURE_AS_AUTO) for p in pictures)
    if not (crops := [*filter(None, found)]):
        notes.append(
            "the picture was compared with whole frames; to find it small, search for it as a crop"
        )
        return whole
    if coded := overview.shots_with_codes:
        notes.append("the picture was taken as a crop, and sought in every part of the frame")
    if uncoded := overview.shots - coded:
        notes.append(
            f"{uncoded:,} of the index's {overview.shots:,} shots have no patch codes, so a crop "
            "is found in them only where it fills the frame"
        )
    if not coded:
        return whole
    return CropTerm(crop_direction(encode(overview.model, crops)), whole.vector, whole.calibration)
