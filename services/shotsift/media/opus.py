"""Compresses speech for its way to an extractor."""

import io

import av
import numpy as np

from shotsift.core.arrays import Floats
from shotsift.core.errors import BadInputError
from shotsift.models.spec import SAMPLE_RATE

_BITS_A_SECOND = 32_000


def encode(samples: Floats) -> bytes:
    """Gives mono Opus in Ogg."""
    buffer = io.BytesIO()
    with av.open(buffer, "w", format="ogg") as container:
        stream = container.add_stream(
            "libopus",
            SAMPLE_RATE,
            {"compression_level": "2"},
            layout="mono",
            bit_rate=_BITS_A_SECOND,
        )
        frame = av.AudioFrame.from_ndarray(samples[None], "flt", "mono")
        frame.sample_rate, frame.pts = SAMPLE_RATE, 0
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return buffer.getvalue()


def decode(sound: bytes) -> Floats:
    """Raises BadInputError if the bytes are not what `encode` gives."""
    whole, resampler = av.AudioFifo(), av.AudioResampler("flt", "mono", SAMPLE_RATE)
    try:
        with av.open(io.BytesIO(sound), "r", format="ogg") as container:
            for frame in container.decode(audio=0):
                frame.pts = None
                whole.write(frame)
        parts = [part for frame in (whole.read(), None) for part in resampler.resample(frame)]
        return np.concatenate([part.to_ndarray()[0] for part in parts], dtype=np.float32)
    except (av.FFmpegError, IndexError, ValueError):
        raise BadInputError("an utterance's sound is not Opus in Ogg") from None
