"""A faiss index over a large segment's frames, at one bit a dimension, to find candidates with."""

import itertools
import threading
import weakref
from collections.abc import Iterator
from typing import Any

import numpy as np

from shotsift.core.arrays import Floats, Rows
from shotsift.index.files import ArrayDict
from shotsift.index.layers import Embeddings
from shotsift.index.streams import pieces_of

# With fewer frames, reading them all is as quick.
LEAST_FRAMES = 8192
_DIMENSIONS_A_CODE = 4
_TRAINING_FRAMES = 2048
# Of faiss's ways to scan, this is the quickest for one or two targets and many results.
_RESERVOIR_SCAN = 15
# faiss cannot search a mapped file, so this much stays in memory, and the rest is copied as needed.
_CACHE_BYTES = 2**30


class _Cache:
    """Holds the faiss indexes in use. It is safe to share between threads.

    With plain LRU, a search of more than fits would drop each index just before it is next needed.
    So an index may displace only those that have gone unused since it was last asked for.
    """

    def __init__(self) -> None:
        self._held = weakref.WeakKeyDictionary[Embeddings, tuple[Any, int]]()
        self._last_use = weakref.WeakKeyDictionary[Embeddings, int]()
        self._uses = itertools.count()
        self._lock = threading.Lock()

    def index_of(self, layer: Embeddings) -> Any:
        import faiss

        with self._lock:
            used_before, self._last_use[layer] = self._last_use.get(layer, -1), next(self._uses)
            if held := self._held.get(layer):
                return held[0]
        index: Any = faiss.deserialize_index(stored := layer.arrays["quantized"])
        index.implem = _RESERVOIR_SCAN
        with self._lock:
            lacking = sum(size for _, size in self._held.values()) + len(stored) - _CACHE_BYTES
            idle = [other for other in self._held if self._last_use[other] < used_before]
            idle.sort(key=self._last_use.__getitem__, reverse=True)
            while lacking > 0 and idle:
                lacking -= self._held.pop(idle.pop())[1]
            if lacking <= 0:
                self._held[layer] = index, len(stored)
        return index


_cache = _Cache()


def quantize(layer: Embeddings) -> ArrayDict:
    """Builds the faiss index as arrays for the layer's file. A small layer gets none."""
    vectors, lengths = layer.arrays["vectors"], layer.arrays["lengths"]
    count, width = vectors.shape
    if count < LEAST_FRAMES or width % _DIMENSIONS_A_CODE:
        return {}
    import faiss

    def frames() -> Iterator[tuple[int, Floats]]:
        end = 0
        for piece in pieces_of(vectors):
            yield (start := end), piece / lengths[start : (end := end + len(piece)), None]

    step = count // min(count, _TRAINING_FRAMES)
    sample = np.concatenate([some[-start % step :: step].copy() for start, some in frames()])
    centre = sample.mean(axis=0)
    index = faiss.IndexPQFastScan(width, width // _DIMENSIONS_A_CODE, 4, faiss.METRIC_INNER_PRODUCT)
    index.pq.cp.niter = 8
    index.train(sample - centre)
    for _, some in frames():
        index.add(some - centre)
    return {"centre": centre, "quantized": faiss.serialize_index(index)}


def is_quantized(layer: Embeddings) -> bool:
    return "quantized" in layer.arrays


def estimate_best(layer: Embeddings, targets: Floats, count: int) -> tuple[Floats, Rows]:
    """Gives the estimated products and the numbers of each target's best frames, in order."""
    import faiss

    index, threads = _cache.index_of(layer), faiss.omp_get_max_threads()
    # It would give each target a thread and a pass of its own. The setting is this thread's alone.
    faiss.omp_set_num_threads(1)
    try:
        estimates, frames = index.search(targets, min(count, index.ntotal))
    finally:
        faiss.omp_set_num_threads(threads)
    return estimates + (targets @ layer.arrays["centre"])[:, None], frames.clip(min=0)


def rows_of(layer: Embeddings, frames: Rows) -> Rows:
    return layer.rows[layer.arrays["starts"].searchsorted(frames, "right") - 1]
