"""Scores vectors on the stored patch codes, as an extractor scores concepts on patches."""

import numpy as np

from shotsift.core.arrays import Floats
from shotsift.core.limits import MAX_FRAMES_PER_SHOT
from shotsift.core.patch_codes import LAYER_NAME, PATCHES
from shotsift.index.layers import Places
from shotsift.index.records import VECTORS
from shotsift.index.segment import Segment
from shotsift.v1.pipeline_pb2 import Vectors

PATCH_CODES = VECTORS + LAYER_NAME
# The spacing, in deviations, at which 16 levels fit normal values best.
_LEVEL_DEVIATIONS = 0.335


class PatchQueries:
    """Some vectors (queries, width), made ready for the codes. It loads the compiled loops."""

    def __init__(self, vectors: Floats, axes: Floats) -> None:
        self._vectors = np.ascontiguousarray(vectors, np.float32)
        self._quantize(self._vectors @ axes.T)

    def _quantize(self, along: Floats) -> None:
        from shotsift.index import patch_kernel

        self._kernel, count = patch_kernel, 2**patch_kernel.QUERY_BITS
        energy = (along * along).sum(axis=1)
        spacing = _LEVEL_DEVIATIONS * np.sqrt(energy / along.shape[1])[:, None] + 1e-20
        levels = np.floor(along / spacing + count / 2).clip(0, count - 1).astype(np.uint8)
        rounded = 2 * levels.astype(np.float32) - (count - 1)
        self._steps = energy / ((rounded * along).sum(axis=1) + np.float32(1e-20))
        planes = [levels >> bit & 1 for bit in range(patch_kernel.QUERY_BITS)]
        self._bits = np.packbits(np.hstack(planes), axis=1, bitorder="little").view(np.uint64)

    def frame_scores(self, segment: Segment, rows: Places) -> Floats:
        """Gives (queries, rows, MAX_FRAMES_PER_SHOT), with NaN for a frame that has no codes."""
        shape = len(self._vectors), segment.count(rows), MAX_FRAMES_PER_SHOT
        scores = np.full(shape, np.nan, np.float32)
        for layer in segment.messages.get(PATCH_CODES, ()):
            among, places = segment.find(layer, rows)
            places = np.arange(layer.size)[places] if isinstance(places, slice) else places
            found = np.full((shape[0], len(places), shape[2]), np.nan, np.float32)
            content, starts, ends = layer.messages.spans(places)
            queries = self._vectors, self._bits, self._steps
            self._kernel.score_frames(content, starts, ends, *queries, found)
            # Checked last, as the loop has paged them in without holding the interpreter's lock.
            layer.messages.check(starts, ends)
            scores[:, among] = found
        return scores

    def patch_scores(self, segment: Segment, row: int, frame: int) -> Floats:
        """Gives (queries, patches) for a frame that has codes. The patches run row by row."""
        codes = Vectors.FromString(segment.message(PATCH_CODES, row) or b"")
        record = np.frombuffer(codes.frames[frame], np.uint8)
        scores = np.empty((len(self._vectors), PATCHES), np.float32)
        for query in zip(self._vectors, self._bits, self._steps, scores, strict=True):
            self._kernel.score_patches(record, *query)
        return scores


class SignQueries(PatchQueries):
    """Directions (queries, axes) in the codes' own space, which score on the signs alone.

    So only the way in which a patch differs from its frame counts, and not how far, nor the bar.
    """

    def __init__(self, directions: Floats) -> None:
        self._vectors = np.empty((len(directions), 0), np.float32)
        self._quantize(np.ascontiguousarray(directions, np.float32))
