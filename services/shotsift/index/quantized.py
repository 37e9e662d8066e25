"""A faiss index over a large segment's frames, at one bit a dimension, to find candidates with."""

import threading
import weakref
from typing import Any

from shotsift.core.arrays import Floats, Rows
from shotsift.index.files import ArrayDict
from shotsift.index.layers import EVERY, Embeddings

# With fewer frames, reading them all is as quick.
LEAST_FRAMES = 8192
_DIMENSIONS_A_CODE = 4
_TRAINING_FRAMES = 2048
# faiss cannot search a mapped file, so this much stays in memory, and the rest is copied as needed.
_CACHE_BYTES = 2**30

_cache: weakref.WeakKeyDictionary[Embeddings, tuple[Any, int]] = weakref.WeakKeyDictionary()
_lock = threading.Lock()


def quantize(layer: Embeddings) -> ArrayDict:
    """The further arrays of its file, if it is large enough."""
    count, width = layer.vectors.unchecked.shape
    if count < LEAST_FRAMES or width % _DIMENSIONS_A_CODE:
        return {}
    import faiss

    frames = layer.frames(EVERY)[0]
    centre = frames.mean(axis=0)
    frames -= centre
    index = faiss.IndexPQFastScan(width, width // _DIMENSIONS_A_CODE, 4, faiss.METRIC_INNER_PRODUCT)
    index.pq.cp.niter = 8
    index.train(frames[:: count // min(count, _TRAINING_FRAMES)])
    index.add(frames)
    return {"centre": centre, "quantized": faiss.serialize_index(index)}


def is_quantized(layer: Embeddings) -> bool:
    return "quantized" in layer.arrays


def estimate_best(layer: Embeddings, targets: Floats, count: int) -> tuple[Floats, Rows]:
    """For each target, the estimated products of its best frames, best first, and their numbers."""
    import faiss

    index, threads = _opened(layer), faiss.omp_get_max_threads()
    # It would give each target a thread and a pass of its own. The setting is this thread's alone.
    faiss.omp_set_num_threads(1)
    try:
        estimates, frames = index.search(targets, min(count, index.ntotal))
    finally:
        faiss.omp_set_num_threads(threads)
    return estimates + (targets @ layer.arrays["centre"])[:, None], frames.clip(min=0)


def rows_of(layer: Embeddings, frames: Rows) -> Rows:
    return layer.rows[layer.arrays["starts"].searchsorted(frames, "right") - 1]


def _opened(layer: Embeddings) -> Any:
    if held := _cache.get(layer):
        return held[0]
    import faiss

    stored = layer.arrays["quantized"]
    index = faiss.deserialize_index(stored)
    with _lock:
        if sum(size for _, size in _cache.values()) + len(stored) <= _CACHE_BYTES:
            _cache[layer] = index, len(stored)
    return index
