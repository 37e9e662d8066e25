"""Says how likely each moment of a sound is to be speech, with the Silero VAD."""

from functools import cache
from importlib.metadata import distribution
from typing import Any

import numpy as np

from shotsift.core.arrays import Floats
from shotsift.models.onnx import import_onnxruntime

FRAME_SAMPLES = 512
# The model sees each frame behind the end of the one before.
_CONTEXT_SAMPLES = 64
_STATE_SHAPE = 1, 1, 128
_WEIGHTS = "silero_vad/data/silero_vad_16k_sequence.onnx"


class VoiceActivity:
    """Follows one unbroken sound. Any number of these, on any threads, share one model."""

    def __init__(self) -> None:
        self._context = np.zeros(_CONTEXT_SAMPLES, np.float32)
        self._hidden = self._cell = np.zeros(_STATE_SHAPE, np.float32)

    def __call__(self, frames: Floats) -> Floats:
        """Takes the next frames, as (frames, FRAME_SAMPLES), and gives each one's probability."""
        ends = frames[:, -_CONTEXT_SAMPLES:]
        contexts = np.vstack([self._context, ends[:-1]])
        self._context = ends[-1].copy()
        inputs = {"input": np.hstack([contexts, frames]), "h": self._hidden, "c": self._cell}
        chances, self._hidden, self._cell = _session().run(["speech_probs", "hn", "cn"], inputs)
        return np.asarray(chances, np.float32).ravel()


@cache
def _session() -> Any:
    runtime = import_onnxruntime()
    options = runtime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    # Importing the package would import torch.
    path = distribution("silero-vad").locate_file(_WEIGHTS)
    return runtime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])
