"""From JPEG bytes to concept scores and frame embeddings."""

import io
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from shotsift.core.arrays import Floats
from shotsift.core.cores import CoreBudget
from shotsift.core.errors import BadInputError, ShotsiftError
from shotsift.core.records import PICTURE_SIDE
from shotsift.models.layers import Arithmetic

_GPU_BATCH = 256

# From uint8 RGB (n, 3, 224, 224) to scores (n, concepts) and embeddings (n, width or 0).
Head = Callable[[Tensor], tuple[Tensor, Tensor]]


class FrameScorer:
    def __init__(
        self,
        heads: Sequence[Head],
        arithmetic: Arithmetic,
        cores: CoreBudget,
    ) -> None:
        self._decoding_stream = torch.cuda.Stream() if arithmetic.device == "cuda" else None
        self._gpu_batch = _GPU_BATCH
        self._cores = cores
        # A frame for each core, instead of all cores on one product: no core then waits for
        # another that the decoder has taken, and a frame's scores do not depend on its batch.
        torch.set_num_threads(1)
        self._workers = ThreadPoolExecutor(cores.threads, thread_name_prefix="scorer")
        self._heads = heads

    def score(self, jpegs: Sequence[bytes]) -> tuple[Floats, Floats]:
        """Scores (frames, concepts of every head in turn) and unit embeddings (frames, width)."""
        if self._decoding_stream is not None:
            results = self._score_on_gpu(jpegs, self._decoding_stream)
        else:
            results = list(self._workers.map(self._score_on_cpu, jpegs))
        scores, embeddings = (
            torch.cat(parts).cpu().numpy() for parts in zip(*results, strict=True)
        )
        return scores, embeddings

    def _score_on_cpu(self, jpeg: bytes) -> tuple[Tensor, Tensor]:
        with self._cores.hold():
            return self._run(_decode(jpeg))

    def _score_on_gpu(
        self, jpegs: Sequence[bytes], stream: torch.cuda.Stream
    ) -> list[tuple[Tensor, Tensor]]:
        results = []
        while jpegs:
            try:
                results.append(self._run(_decode_on_gpu(jpegs[: self._gpu_batch], stream)))
                jpegs = jpegs[self._gpu_batch :]
            except torch.OutOfMemoryError as error:
                self._gpu_batch = min(self._gpu_batch, len(jpegs)) // 2
                if not self._gpu_batch:
                    raise ShotsiftError("the GPU has no room for even one frame") from error
        return results

    @torch.inference_mode()
    def _run(self, pictures: Tensor) -> tuple[Tensor, Tensor]:
        scores, embeddings = zip(*(head(pictures) for head in self._heads), strict=True)
        return torch.cat(scores, dim=1), torch.cat(embeddings, dim=1)


def _open(jpeg: bytes) -> Image.Image:
    """Reads only the header."""
    try:
        image = Image.open(io.BytesIO(jpeg), formats=["JPEG"])
    except (OSError, Image.DecompressionBombError) as error:
        raise BadInputError("a frame is not a JPEG picture") from error
    if image.size != (PICTURE_SIDE, PICTURE_SIDE) or image.mode != "RGB":
        raise BadInputError(f"a frame is not {PICTURE_SIDE} x {PICTURE_SIDE} in colour")
    return image


def _decode(jpeg: bytes) -> Tensor:
    try:
        return torch.from_numpy(np.array(_open(jpeg))).permute(2, 0, 1)[None]
    except OSError as error:
        raise BadInputError(f"a frame is damaged: {error}") from error


def _decode_on_gpu(jpegs: Sequence[bytes], stream: torch.cuda.Stream) -> Tensor:
    from torchvision.io import decode_jpeg  # A second to import, which the CPU path saves.

    for jpeg in jpegs:
        _open(jpeg)
    encoded = [torch.frombuffer(bytearray(jpeg), dtype=torch.uint8) for jpeg in jpegs]
    # torchvision writes from a stream of its own, without waiting for earlier work. On the model's
    # stream it would be handed memory that the previous batch is still using.
    with torch.cuda.stream(stream):
        pictures = torch.stack(decode_jpeg(encoded, device="cuda"))
    stream.synchronize()
    pictures.record_stream(torch.cuda.current_stream())
    return pictures
