"""Makes speech for the tests, with Piper and a voice from the hub."""

import json
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from scipy.signal import resample_poly

from shotsift.core.arrays import Floats
from shotsift.models.model_files import find_speech_model
from shotsift.models.onnx import import_onnxruntime
from shotsift.models.spec import SAMPLE_RATE
from shotsift.models.speech.facts import PARAKEET, WHISPER, HubModel

_VOICE_NAME = "en_US-ljspeech-medium.onnx"
_VOICE = HubModel(
    "rhasspy/piper-voices",
    "787e2bde51f316fdd6727dbe37b765f37c766413",
    tuple(f"en/en_US/ljspeech/medium/{_VOICE_NAME}{suffix}" for suffix in ("", ".json")),
    "0.1 GB",
    "the hub's cache",
)
TINY_WHISPER = WHISPER._replace(
    name="openai/whisper-tiny",
    revision="169d4a4341b33bc18d8881c4b69c2e104e1cc0af",
    download_size="0.2 GB",
)


def speak(text: str) -> Floats:
    """Says English text at SAMPLE_RATE, the same way each time."""
    voice, manner = _voice()
    said = np.concatenate([chunk.audio_float_array for chunk in voice.synthesize(text, manner)])
    return resample_poly(said / 2, SAMPLE_RATE, voice.config.sample_rate).astype(np.float32)


def silence(seconds: float) -> Floats:
    return np.zeros(round(seconds * SAMPLE_RATE), np.float32)


@cache
def _voice() -> tuple[Any, Any]:
    runtime = import_onnxruntime()
    from piper_tts import PiperConfig, PiperVoice, SynthesisConfig

    path = find_speech_model(_VOICE) / _VOICE_NAME
    options = runtime.SessionOptions()
    options.intra_op_num_threads = 1
    config = PiperConfig.from_dict(json.loads(Path(f"{path}.json").read_text()))
    voice = PiperVoice(session=runtime.InferenceSession(path, options), config=config)
    return voice, SynthesisConfig(noise_scale=0, noise_w_scale=0)


if __name__ == "__main__":  # Downloads what the tests of speech need.
    for model in (PARAKEET, TINY_WHISPER, _VOICE):
        find_speech_model(model)
