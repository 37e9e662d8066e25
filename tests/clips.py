"""Generated video, and a scorer that needs no model."""

import io
from fractions import Fraction

import av
import numpy as np
from PIL import Image
from scores import bank, registration, search

from shotsift.app.pipeline import Pipeline
from shotsift.app.status import read_status
from shotsift.app.storage import open_index
from shotsift.core.cores import CoreBudget
from shotsift.ingest.batch import Batch

RATE = 10
COLOURS = {"red": 0, "green": 1, "blue": 2}


def picture(colour, seed, size=(96, 64)):
    """A texture of its own for each seed, mostly in one colour."""
    coarse = np.random.default_rng(seed).integers(0, 110, (6, 8, 3), np.uint8)
    coarse[..., COLOURS[colour]] += 140
    return np.asarray(Image.fromarray(coarse).resize(size, Image.Resampling.BICUBIC))


def pictures_of(colours, seconds=1, seed=0, size=(96, 64)):
    return [
        picture(colour, seed * 1000 + number, size)
        for number, colour in enumerate(colours.split())
        for _ in range(round(seconds * RATE))
    ]


def encode(path, pictures, *, times=None, codec="libx264", options=None, rotation=None):
    """`times` are in seconds, and default to RATE frames a second."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream(codec, RATE, {"g": "10", "threads": "1"})
        stream.codec_context.height, stream.codec_context.width = pictures[0].shape[:2]
        if rotation:
            stream.set_display_rotation(rotation)
        for number, pixels in enumerate(pictures):
            frame = av.VideoFrame.from_ndarray(pixels, format="rgb24")
            frame.pts = round(times[number] * RATE) if times else number
            frame.time_base = Fraction(1, RATE)
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path


def clip(path, colours, seconds=1, seed=0, **options):
    """One still shot for each of the colours, such as "red green"."""
    return encode(path, pictures_of(colours, seconds, seed), **options)


class ColourScorer:
    """Each bank's concepts score a frame's mean red, green and blue."""

    def __init__(self, *, banks=None, on_call=lambda frames_so_far: None):
        self.registration = registration(*banks or [bank("colours", *COLOURS)])
        self.frames = 0
        self._on_call = on_call

    def fetch(self, *_):
        pass

    load = load_apart = refresh = fetch

    def __call__(self, jpegs):
        self._on_call(self.frames)
        self.frames += len(jpegs)
        pixels = [np.asarray(Image.open(io.BytesIO(jpeg)), np.float32) for jpeg in jpegs]
        means = np.array([frame.mean(axis=(0, 1)) for frame in pixels])
        return np.tile(means, len(self.registration.banks)), means, np.zeros((len(jpegs), 0))


class Log:
    def __init__(self):
        self.outcomes, self.warnings, self.errors, self.steps = {}, [], [], []
        self.found, self.text_steps = {}, []
        self.notes = []
        self.note = self.notes.append
        self.warn, self.fail = self.warnings.append, self.errors.append

    def progress(self, done_seconds, total_seconds, path):
        self.steps.append((done_seconds, total_seconds))

    def text_progress(self, done_seconds, total_seconds):
        self.text_steps.append((done_seconds, total_seconds))

    def finished(self, path, outcome):
        (self.found if outcome.startswith("found") else self.outcomes)[path.name] = outcome


def index_files(settings, *paths, scorer=None, log=None, **batch):
    log, scorer = log or Log(), scorer or ColourScorer()
    Pipeline(settings, scorer, CoreBudget(1), log).run(Batch(paths, **batch))
    log.frames_scored = scorer.frames
    return log


def hits(settings, query="red", **options):
    with open_index(settings) as index:
        return search(index, query, **options).hits


def status(settings):
    with open_index(settings) as index:
        return read_status(settings, index, dict)
