"""Chooses the patch codes that a shot keeps, since those of all its frames would be too large."""

import numpy as np

from shotsift.core.arrays import Bytes, Floats
from shotsift.core.patch_codes import COARSE_BYTES
from shotsift.v1.pipeline_pb2 import Vectors

CODED_FRAMES = 3


def kept_codes(records: Bytes, embeddings: Floats) -> Vectors:
    """Keeps a lone frame's fine record, or else the coarse ones of the frames that cover the rest.

    Any other frame's entry is empty.
    """
    if len(records) == 1:
        return Vectors(frames=[records.tobytes()])
    likeness = embeddings @ embeddings.T
    covered, frames = np.full(len(records), -1, np.float32), [b""] * len(records)
    left = list(range(len(records)))
    for _ in range(min(CODED_FRAMES, len(records))):
        chosen = left.pop(np.maximum(likeness[left], covered).sum(axis=1).argmax())
        covered = np.maximum(covered, likeness[chosen])
        frames[chosen] = records[chosen, :COARSE_BYTES].tobytes()
    return Vectors(frames=frames)
