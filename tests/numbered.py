"""Video whose frames show their own number, with a beep at every BEEP-th, and how to read it."""

import os
from fractions import Fraction

import av
import numpy as np

from shotsift.media import identity
from shotsift.media.files import open_file
from shotsift.v1.records_pb2 import Location, Source

BEEP, BITS, SAMPLE_RATE = 7, 12, 48_000


def numbered(
    path,
    seconds,
    *,
    first=0,
    clock=0,
    rate=Fraction(25),
    codec="libx264",
    sound="aac",
    size=(96, 64),
    options=None,
    tuning=None,
    prepare=lambda stream: None,
):
    """The picture changes colour every 50 frames. `clock` is the first frame's timestamp."""
    path.parent.mkdir(parents=True, exist_ok=True)
    count, zero = round(seconds * rate), round(clock * rate)
    times = np.arange(round(count / rate * SAMPLE_RATE)) / SAMPLE_RATE
    is_loud = (first + (times * float(rate)).astype(int)) % BEEP == 0
    wave = (np.sin(times * 2000 * np.pi) * is_loud * 20_000).astype(np.int16)
    with av.open(str(path), "w", options=options) as container:
        tuning = {"g": "30", "bf": "2", "threads": "1", "preset": "ultrafast"} | (tuning or {})
        video = container.add_stream(codec, rate, tuning)
        video.width, video.height = size
        prepare(video)
        audio = sound and container.add_stream(
            sound, SAMPLE_RATE, {"aac_coder": "fast"}, layout="mono"
        )
        for number in range(count):
            frame = av.VideoFrame.from_ndarray(_picture(first + number, size), format="rgb24")
            frame.pts, frame.time_base = zero + number, 1 / rate
            container.mux(video.encode(frame))
            if audio:
                start, end = (round(n / rate * SAMPLE_RATE) for n in (number, number + 1))
                samples = av.AudioFrame.from_ndarray(wave[None, start:end], "s16", "mono")
                samples.sample_rate, samples.time_base = SAMPLE_RATE, Fraction(1, SAMPLE_RATE)
                samples.pts = round(zero / rate * SAMPLE_RATE) + start
                container.mux(audio.encode(samples))
        for stream in filter(None, (video, audio)):
            container.mux(stream.encode(None))
    return path


def _picture(number, size):
    pixels = np.random.default_rng(number // 50).integers(0, 100, (4, BITS, 3), np.uint8)
    pixels[..., number // 50 % 3] += 150
    pixels[0] = 255 * (number >> np.arange(BITS) & 1)[:, None]
    return pixels[np.arange(size[1]) * 4 // size[1]][:, np.arange(size[0]) * BITS // size[0]].copy()


def number_in(frame):
    row = frame.to_ndarray(format="gray")[frame.height // 8]
    bits = row[((np.arange(BITS) + 0.5) * frame.width / BITS).astype(int)] > 128
    return int((bits << np.arange(BITS)).sum())


def full_pass(path, programme=0):
    """The file as a source, and each frame's time and number on the index's clock."""
    with open_file(path, programme) as video:
        frames = [(p.seconds, p.duration_seconds, number_in(p.decoded)) for p in video.pictures()]
    source = Source(
        source_id="a",
        programme=programme,
        duration_seconds=frames[-1][0] + frames[-1][1],
        locations=[Location(path=os.fsencode(path), stamp=identity.stamp(path))],
    )
    return source, [(seconds, number) for seconds, _, number in frames]


def frames_of(clip):
    with av.open(str(clip)) as container:
        return [(frame.time, number_in(frame)) for frame in container.decode(video=0)]


def numbers_of(clip):
    return [number for _, number in frames_of(clip)]


def out_of_step(clip):
    """The frames that are loud without being a beep's, or the reverse, 12 to 22 ms into them."""
    with av.open(str(clip)) as container:
        wave = np.concatenate([frame.to_ndarray()[0] for frame in container.decode(audio=0)])
    return [
        number
        for seconds, number in frames_of(clip)
        if (np.abs(wave[round((seconds + 0.012) * SAMPLE_RATE) :][:480]).mean() > 0.1)
        != (number % BEEP == 0)
    ]
