"""Seeded edits with known boundaries, made from photographs and from clips of one shot each."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from PIL import Image

from shotsift.core.arrays import Bytes, Floats

WIDTH, HEIGHT = 128, 72
FRAMES_PER_SECOND = 25
JOINS = ("cut", "cut", "cut", "similar cut", "dissolve", "dissolve", "fade", "wipe")
DISTRACTIONS = ("none", "none", "flash", "object", "inset", "ticker", "exposure", "repeats")
CAMERAS = ("still", "still", "drift", "drift", "pan", "shake", "zoom")


@dataclass
class Edit:
    """`boundaries` holds (first frame, last frame, kind); `notes` says what each frame shows."""

    sketches: list[Bytes] = field(default_factory=list)
    boundaries: list[tuple[int, int, str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


class Editor:
    """Films `photographs` with a moving camera, and joins the results and `clips` at random."""

    def __init__(
        self, photographs: Sequence[Image.Image], clips: Sequence[Bytes], *, seed: int
    ) -> None:
        self._photographs = photographs
        self._clips = clips
        self._random = np.random.default_rng(seed)

    def edit(self, *, shots: int) -> Edit:
        random, edit = self._random, Edit()
        sources = random.permutation(len(self._photographs))
        boxed = random.random() < 0.25
        tail, join, photograph, clip = np.empty(0, np.float32), "", 0, -1
        for number in range(shots):
            next_join = str(random.choice(JOINS)) if number < shots - 1 else "cut"
            overlap = 0 if "cut" in next_join else int(random.choice([4, 8, 12, 20, 30, 45]))
            is_quick = not overlap and not len(tail) and random.random() < 0.25
            body = int(random.integers(4, 10) if is_quick else random.integers(25, 70))
            count = len(tail) + body + overlap
            if join != "similar cut":
                photograph = int(sources[number % len(sources)])
            if self._clips and join != "similar cut" and random.random() < 0.35:
                clip = (clip + int(random.integers(1, len(self._clips)))) % len(self._clips)
                frames, note = self._play(self._clips[clip], count), f"clip {clip}"
            else:
                note = str(random.choice(CAMERAS))
                scale = (0.3, 0.4) if number % 2 else (0.6, 0.75)
                frames = self._film(self._photographs[photograph], count, note, scale)
            distraction = "none" if is_quick else str(random.choice(DISTRACTIONS))
            self._distract(frames, distraction, len(tail) + int(random.integers(8, 14)))
            if random.random() < 0.15:
                frames *= 0.2
                note += ", dark"
            start = len(edit.sketches)
            if number:
                edit.boundaries.append((start, start + max(len(tail) - 1, 0), join))
            if len(tail):
                frames[: len(tail)] = self._join(tail, frames[: len(tail)], join)
            shown, tail, join = frames[: count - overlap], frames[count - overlap :], next_join
            shown += random.standard_normal(shown.shape, np.float32) * random.uniform(0, 3)
            if boxed:
                shown[:, :9] = shown[:, -9:] = 0
            edit.sketches += list(shown.clip(0, 255).astype(np.uint8))
            edit.notes += [f"{note}, {distraction}"] * len(shown)
        return edit

    def _play(self, clip: Bytes, count: int) -> Floats:
        """Plays to and fro, at up to double speed."""
        last = len(clip) - 1
        steps = self._random.integers(last) + np.arange(count) * self._random.choice([1, 1, 2])
        return np.asarray(clip[np.abs(steps % (2 * last) - last)], np.float32)

    def _film(
        self, photograph: Image.Image, count: int, camera: str, scale: tuple[float, float]
    ) -> Floats:
        random, times = self._random, np.arange(count)[:, None]
        sizes = np.full((count, 1), random.uniform(*scale))
        speed = {"still": 0.0, "pan": 0.12}.get(camera, 0.012) * random.uniform(0.3, 1, 2)
        places = 0.5 + 0.45 * np.sin(random.uniform(0, 7, 2) + speed * times)
        if camera == "shake":
            places += random.normal(0, 0.015, (count, 2))
        if camera == "zoom":
            sizes *= np.exp(0.28 * np.sin(random.uniform(0, 7) + random.uniform(0.02, 0.1) * times))
        extents = sizes * photograph.size * (1, 0.8)
        corners = places.clip(0, 1) * (photograph.size - extents)
        views = [
            photograph.resize((WIDTH, HEIGHT), Image.Resampling.BILINEAR, tuple(box))
            for box in np.hstack([corners, corners + extents - 1e-3])
        ]
        return np.array(views, np.float32)

    def _distract(self, frames: Floats, kind: str, at: int) -> None:
        random = self._random
        photograph = self._photographs[int(random.integers(len(self._photographs)))]
        other = np.asarray(photograph.resize((WIDTH, HEIGHT)))
        if kind == "flash":
            strength = random.uniform(0.5, 3)
            for frame in frames[at : at + random.integers(1, 5)]:
                frame[:] = np.minimum(frame * (1 + strength) + 40 * strength, 255)
                strength *= 0.6
        elif kind == "object":
            rows, columns = np.ogrid[:HEIGHT, :WIDTH]
            speed, radius = random.uniform(1, 8), random.uniform(12, 27)
            for number, frame in enumerate(frames):
                centre = int(number * speed) % (WIDTH + 60) - 30
                inside = np.hypot(rows - 40, columns - centre) < radius
                frame[inside] = np.roll(other, centre, axis=1)[inside]
        elif kind == "inset":
            top, left = random.integers(36), random.integers(64)
            frames[at : at + 20, top : top + 36, left : left + 64] = other[::2, ::2]
        elif kind == "ticker":
            for number, frame in enumerate(frames):
                frame[-12:] = np.roll(other[30:42] > 110, -2 * number, axis=1) * 255
        elif kind == "exposure":
            ramp = ((np.arange(len(frames)) - at) / random.integers(1, 20)).clip(0, 1)
            frames *= (1 + ramp * random.uniform(-0.5, 0.5))[:, None, None, None]
            frames.clip(0, 255, out=frames)
        elif kind == "repeats":
            frames[1::2] = frames[:-1:2]

    def _join(self, old: Floats, new: Floats, kind: str) -> Floats:
        random = self._random
        share = np.linspace(0, 1, len(old) + 2)[1:-1, None, None, None]
        if kind == "fade":
            blank = random.choice([0, 0, 255])
            visible = (np.abs(2 * share - 1) * 1.25 - 0.25).clip(0, 1)
            shown = np.where(share < 0.5, old, new)
            return np.asarray(blank + visible * (shown - blank), np.float32)
        if kind == "wipe":
            rows, columns = np.mgrid[0 : 1 : HEIGHT * 1j, 0 : 1 : WIDTH * 1j]
            iris = np.hypot(rows - 0.5, columns - 0.5) * 2**0.5
            order = (columns, 1 - columns, rows, (rows + columns) / 2, iris)[random.integers(5)]
            share = ((share - order[..., None]) * 30 + 0.5).clip(0, 1)
        return (old + share * (new - old)).astype(np.float32)
