"""Turns any text into a vector that is scored as a concept's is."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from shotsift.concepts.methods import ACTIONS
from shotsift.concepts.vectors import space
from shotsift.core.arrays import Floats
from shotsift.models import spec
from shotsift.v1.records_pb2 import Calibration


@dataclass(frozen=True)
class Phrase:
    # It has the same length for every text.
    vector: Floats
    # The length that it had.
    length: float
    # The weight of the whole frame, where the patches have 1.
    frame_share: float
    calibration: Calibration


def prompt_for(text: str) -> str:
    """Bare words would fit any frame that has writing in it, so a short text gets a prompt."""
    return spec.PHRASE_PROMPT.format(name=text) if is_short(text) else text


def is_short(text: str) -> bool:
    return len(text.split()) <= spec.PROMPTED_WORDS


def centred(text: str, encode: Callable[[str], Floats]) -> Floats:
    """`encode` gives an embedding less the centre of all words. A prompt has its own centre."""
    shift = space()["words"] - space()[ACTIONS.name] if is_short(text) else np.float32(0)
    return encode(prompt_for(text)) + shift


def phrase_of(vector: Floats) -> Phrase:
    """Takes a centred embedding. The more its text says, the longer that is.

    A long description is of the whole picture, and no picture fits all of it as well as one fits a
    word. So it rests more on the frame, and matches from a lower score.
    """
    length = float(np.linalg.norm(vector)) + 1e-12
    share = float(np.interp(length, *spec.FRAME_SHARE_BY_LENGTH))
    level = float(np.interp(length, *spec.MATCH_LEVEL_BY_LENGTH))
    # Text that means nothing has a direction of its own, which fits many plain frames.
    nonsense = float((space()["nonsense"] @ vector).max()) / length
    level += spec.NONSENSE_PENALTY * max(0, nonsense - spec.NONSENSE_FROM_COSINE)
    scale = share + spec.PATCHES_SCALE
    calibration = Calibration(
        midpoint=level * scale - spec.PHRASE_OFFSET, spread=spec.PHRASE_SPREAD * scale
    )
    return Phrase(vector * np.float32(spec.PHRASE_LENGTH / length), length, share, calibration)
