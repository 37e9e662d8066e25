"""What the two benchmarks of extraction share."""

from collections.abc import Sequence

import numpy as np

from shotsift.concepts.vectors import patch_axes, read_vectors, space
from shotsift.core.cores import CoreBudget
from shotsift.core.records import ConceptVectors
from shotsift.extractor.scoring import registration_for
from shotsift.media.demo_video import PHOTOGRAPHS, pan, photograph
from shotsift.models.arithmetic import Arithmetic
from shotsift.models.model_files import ModelFiles
from shotsift.models.pooling import ZeroShotHead
from shotsift.models.scorer import TorchScorer
from shotsift.segmenter.messages import frame_jpeg


def sample_jpegs(count: int) -> list[bytes]:
    """Frames as a segmenter sends them, from each of the demo's photographs in turn."""
    pans = [pan(photograph(name), count // len(PHOTOGRAPHS), (224, 224)) for name in PHOTOGRAPHS]
    return [frame_jpeg(picture) for pictures in zip(*pans, strict=True) for picture in pictures]


def default_scorer(model_files: ModelFiles, arithmetic: Arithmetic, cores: int = 0) -> TorchScorer:
    concepts = ConceptVectors.joined([*map(read_vectors, registration_for((), ()).banks)])
    head = ZeroShotHead(
        model_files, concepts, space()["rivals"], patch_axes()["patches"], arithmetic
    )
    return TorchScorer([head], arithmetic, CoreBudget(cores))


def describe_difference(results: Sequence[np.ndarray], exact: Sequence[np.ndarray]) -> str:
    """Each is scores and embeddings, as a scorer returns them."""
    error = np.abs(results[0] - exact[0]).mean() / np.ptp(exact[0], axis=0).mean()
    text = f"scores differ by {error:.2%} of a concept's range"
    if exact[1].size:
        text += f", least cosine of embeddings {(results[1] * exact[1]).sum(axis=1).min():.5f}"
    return text
