"""Generated video with speech in it."""

import io
from fractions import Fraction
from functools import cache

import av
import numpy as np
from clips import RATE
from scores import records_of
from spoken import silence, speak

from shotsift.app.storage import open_index
from shotsift.models.spec import SAMPLE_RATE

SENTENCE = "The minister has resigned."
said = cache(speak)
_SAMPLES_A_FRAME = SAMPLE_RATE // RATE


def soundtrack(seconds, sentences):
    """`sentences` maps the second at which each starts to its text."""
    sound = silence(seconds + 30)
    for start, text in sentences.items():
        sound[round(start * SAMPLE_RATE) :][: len(said(text))] += said(text)
    return sound[: round(seconds * SAMPLE_RATE)]


@cache
def two_sentences():
    """They lie across 2 s and 8 s, where tests put cuts."""
    return soundtrack(12, {1: SENTENCE, 7: SENTENCE})


def pieces_of(pictures, sound, *, form="mpegts", clock=0.0, buffer=None):
    """Gives the bytes of each frame in turn. The sound may be shorter than the pictures."""
    buffer, pieces, sent = buffer or io.BytesIO(), [], 0
    options = {"flush_packets": "1", "max_delay": "0"} if form == "mpegts" else {}
    with av.open(buffer, "w", format=form, options=options) as container:
        tuning = {"g": str(RATE), "tune": "zerolatency", "preset": "veryfast", "threads": "1"}
        video = container.add_stream("libx264", RATE, tuning)
        video.codec_context.height, video.codec_context.width = pictures[0].shape[:2]
        audio = container.add_stream("aac", SAMPLE_RATE, {"aac_coder": "fast"}, layout="mono")
        for number, pixels in enumerate(pictures):
            frame = av.VideoFrame.from_ndarray(pixels, format="rgb24")
            frame.pts, frame.time_base = round(clock * RATE) + number, Fraction(1, RATE)
            packets = video.encode(frame)
            if len(samples := sound[number * _SAMPLES_A_FRAME :][:_SAMPLES_A_FRAME]):
                part = av.AudioFrame.from_ndarray(np.array([samples]), "fltp", "mono")
                part.sample_rate, part.time_base = SAMPLE_RATE, Fraction(1, SAMPLE_RATE)
                part.pts = round(clock * SAMPLE_RATE) + number * _SAMPLES_A_FRAME
                packets += audio.encode(part)
            container.mux(packets)
            pieces.append(buffer.getvalue()[sent:])
            sent += len(pieces[-1])
        container.mux([*video.encode(None), *audio.encode(None)])
    pieces[-1] += buffer.getvalue()[sent:]
    return pieces


def talk(path, pictures, sound, clock=0.0):
    form, buffer = {".ts": "mpegts", ".mkv": "matroska"}.get(path.suffix, "mp4"), io.BytesIO()
    pieces_of(pictures, sound, form=form, clock=clock, buffer=buffer)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(buffer.getvalue())
    return path


def stored_text(settings, kind):
    """Gives each shot with its captions of one kind, or None if those are unknown."""
    with open_index(settings) as index:
        shots = [record.to_message().shot for record in index.read(records_of)]
    return [
        (shot, [c for c in shot.captions if c.kind == kind] if kind in shot.text_kinds else None)
        for shot in shots
    ]


def stored_words(settings, kind):
    return [w for _, own in stored_text(settings, kind) for c in own or () for w in c.words]
