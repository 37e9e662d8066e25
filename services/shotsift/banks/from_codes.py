"""Scores a zero-shot bank on stored shots from their patch codes and embeddings alone."""

from collections.abc import Callable, Iterable

import numpy as np

from shotsift.concepts.vectors import patch_axes
from shotsift.core.arrays import Floats, Rows
from shotsift.core.limits import MAX_FRAMES_PER_SHOT
from shotsift.core.records import ConceptVectors
from shotsift.index.patches import PatchQueries
from shotsift.index.segment import Segment
from shotsift.models.spec import COARSE_CODE_GAIN, FRAME_SHARE, UNCODED_FRAME_LOSS

# Threads take so many at a time.
_CONCEPTS_AT_ONCE = 128


class CodeScorer:
    """Follows `ZeroShotHead`, with the best of a shot's coded frames for the best of all."""

    def __init__(self, concepts: ConceptVectors) -> None:
        self._concepts = concepts
        wanted = np.flatnonzero(concepts.on_patches)
        self._blocks = [
            (columns, PatchQueries(concepts.vectors[columns], patch_axes()["queries"]))
            for at in range(0, len(wanted), _CONCEPTS_AT_ONCE)
            if len(columns := wanted[at : at + _CONCEPTS_AT_ONCE])
        ]

    def scores(
        self, segment: Segment, rows: Rows, run: Callable[..., Iterable[Floats]] = map
    ) -> Floats:
        """Gives (rows, concepts), with NaN for a shot that lacks what it takes. `run` maps."""
        vectors = self._concepts.vectors
        # Each frame's embedding, or NaN past the shot's last.
        frames = np.full((len(rows), MAX_FRAMES_PER_SHOT, vectors.shape[1]), np.nan, np.float32)
        for layer in segment.embeddings:
            among, places = segment.find(layer, rows)
            found, starts = layer.frames(places)
            counts = np.diff(starts, append=len(found))
            shots = np.arange(len(rows))[among].repeat(counts)
            frames[shots, np.arange(len(found)) - starts.repeat(counts)] = found
        on_frames = frames @ vectors.T
        scores: Floats = np.fmax.reduce(on_frames, axis=1)

        def on_patches(block: tuple[Rows, PatchQueries]) -> Floats:
            columns, queries = block
            each = queries.frame_scores(segment, rows).transpose(1, 2, 0)
            each += FRAME_SHARE * on_frames[..., columns]
            coded, seen = (np.isfinite(some[..., :1]).sum(axis=1) for some in (each, on_frames))
            bias = COARSE_CODE_GAIN * (seen > 1) - UNCODED_FRAME_LOSS * (seen - coded)
            best: Floats = np.fmax.reduce(each, axis=1) - bias
            return best

        for (columns, _), best in zip(self._blocks, run(on_patches, self._blocks), strict=True):
            scores[:, columns] = best
        return scores + self._concepts.biases
