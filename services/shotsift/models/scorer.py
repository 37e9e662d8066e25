"""Turns JPEG frames into concept scores, embeddings and patch codes."""

import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import torch
from torch import Tensor

from shotsift.core.cores import CoreBudget
from shotsift.core.errors import ShotsiftError
from shotsift.core.records import ScoredFrames
from shotsift.models.arithmetic import Arithmetic
from shotsift.models.graphs import GraphRunner, Outputs
from shotsift.models.jpeg import decode, decode_on_gpu
from shotsift.models.pooling import ZeroShotHead

# Larger batches gain the model little, and nvjpeg, which runs beside it, then falls behind.
_GPU_BATCH = 64
# After running out of memory, a full batch is tried again this much later.
_FULL_BATCH_AGAIN_SECONDS = 300

# Maps uint8 RGB (n, 3, 224, 224) to the parts of ScoredFrames.
Head = Callable[[Tensor], Outputs]


class TorchScorer:
    def __init__(self, heads: Sequence[Head], arithmetic: Arithmetic, cores: CoreBudget) -> None:
        # A frame for each core, instead of all cores on one product: no core then waits for
        # another that the decoder has taken, and a frame's scores do not depend on its batch.
        torch.set_num_threads(1)
        self._score = _OnGpu(heads) if arithmetic.device == "cuda" else _OnCpu(heads, cores)

    def score(self, jpegs: Sequence[bytes]) -> ScoredFrames:
        return ScoredFrames(*(part.numpy() for part in self._score(jpegs)))


class _OnCpu:
    def __init__(self, heads: Sequence[Head], cores: CoreBudget) -> None:
        self._heads = heads
        self._cores = cores
        self._workers = ThreadPoolExecutor(cores.threads, thread_name_prefix="scorer")

    def __call__(self, jpegs: Sequence[bytes]) -> Outputs:
        return tuple(map(torch.cat, zip(*self._workers.map(self._score, jpegs), strict=True)))

    def _score(self, jpeg: bytes) -> Outputs:
        with self._cores.hold():
            return _run(self._heads, decode(jpeg))


class _OnGpu:
    """Decodes each batch while the model runs on the one before, and waits only at the end."""

    def __init__(self, heads: Sequence[Head]) -> None:
        self._heads = heads
        self._decoding_stream = torch.cuda.Stream(priority=-1)
        self._lock = threading.Lock()
        self._start_afresh(_GPU_BATCH)

    def __call__(self, jpegs: Sequence[bytes]) -> Outputs:
        with self._lock:
            if time.monotonic() - self._sized_at > _FULL_BATCH_AGAIN_SECONDS:
                self._batch = _GPU_BATCH
            while True:
                try:
                    return self._score(jpegs)
                except RuntimeError as error:
                    # Only torch's own allocator raises OutOfMemoryError.
                    if not any(sign in str(error) for sign in ("out of memory", "ALLOC_FAILED")):
                        raise
                # Outside the handler, whose traceback holds the tensors.
                failed = min(self._batch, len(jpegs))
                self._start_afresh(max(1, failed // 2))
                if failed == 1:
                    raise ShotsiftError("the GPU has no room for even one frame")

    def _start_afresh(self, batch: int) -> None:
        torch.cuda.synchronize()
        self._batch = batch
        self._sized_at: float = time.monotonic()
        # A third-party network may do things that a CUDA graph cannot capture.
        self._ready = [GraphRunner(h) if isinstance(h, ZeroShotHead) else h for h in self._heads]
        torch.cuda.empty_cache()

    def _score(self, jpegs: Sequence[bytes]) -> Outputs:
        results: list[Tensor] = []
        for start in range(0, len(jpegs), self._batch):
            some = slice(start, start + self._batch)
            parts = _run(self._ready, decode_on_gpu(jpegs[some], self._decoding_stream))
            results = results or [
                torch.empty((len(jpegs), part.shape[1]), dtype=part.dtype, pin_memory=True)
                for part in parts
            ]
            for result, part in zip(results, parts, strict=True):
                result[some].copy_(part, non_blocking=True)
        torch.cuda.current_stream().synchronize()
        return tuple(results)


@torch.inference_mode()
def _run(heads: Sequence[Head], pictures: Tensor) -> Outputs:
    parts = zip(*(head(pictures) for head in heads), strict=True)
    return tuple(torch.cat(part, dim=1) for part in parts)
