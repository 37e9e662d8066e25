"""The extractors of text with their models taken out. What they give depends only on the input."""

import io
import os
import time

import numpy as np
from PIL import Image

from shotsift.extractor.speech import SpeechReader
from shotsift.models.spec import SAMPLE_RATE
from shotsift.models.speech.facts import TimedWord
from shotsift.v1.records_pb2 import TEXT_KIND_SCREEN, TEXT_KIND_SPEECH, Caption

WORD_SECONDS = 0.25


def count_aloud(sounds, language):
    """Hears w0, w1 and so on in each utterance. It knows any language but "de"."""
    time.sleep(float(os.environ.get("SECONDS_A_FRAME", 0)))
    counts = [int(len(sound) / SAMPLE_RATE / WORD_SECONDS) for sound in sounds]
    return [
        [TimedWord(f"w{n}", n * WORD_SECONDS, (n + 1) * WORD_SECONDS) for n in range(count)]
        if language != "de"
        else None
        for count in counts
    ]


def read_colours(excerpts):
    """Reads the name of each shot's colour."""
    time.sleep(float(os.environ.get("SECONDS_A_FRAME", 0)))

    def line(excerpt):
        (only,) = excerpt.shots
        pixels = np.asarray(Image.open(io.BytesIO(excerpt.screens[0].jpeg)).convert("RGB"))
        text = ("red", "green", "blue")[pixels.mean(axis=(0, 1)).argmax()]
        span = {"start_seconds": only.shot.start_seconds, "end_seconds": only.shot.end_seconds}
        return Caption(text=text, track="screen", kind=TEXT_KIND_SCREEN, **span)

    return [[[line(excerpt)]] for excerpt in excerpts]


def load(kind, settings, threads):
    return SpeechReader(count_aloud) if kind == TEXT_KIND_SPEECH else read_colours


def read_all_but_green(excerpts):
    texts = read_colours(excerpts)
    if any(shots[0][0].text == "green" for shots in texts):
        raise IndexError("a slip")
    return texts


def load_faulty(kind, settings, threads):
    return read_all_but_green


def load_stuck(kind, settings, threads):
    return lambda excerpts: time.sleep(600)
