"""Made-up shots whose scores, embeddings and patch codes agree, as those of real shots do.

A shot is a mosaic of four bands of patches from real frames, and its embeddings blend those frames.
A *story* is a run of about 12 shots that share their first two bands. Each channel favours some
frames, and so does each segment's stretch of time. So a search's best shots lie in clusters.
"""

import argparse
import json
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

import numba
import numpy as np
import synthetic
from common import indexed_reels
from xxhash import xxh32_intdigest

from shotsift.app.storage import open_index
from shotsift.concepts.defaults import default_banks
from shotsift.concepts.methods import OBJECTS, make_bank
from shotsift.concepts.vectors import patch_axes, read_vectors
from shotsift.config.settings import Settings
from shotsift.core import patch_codes as layout
from shotsift.core.records import ConceptVectors, bank_key
from shotsift.core.textfile import read_text
from shotsift.index.files import ArrayDict
from shotsift.index.layers import EVERY, pack_embeddings
from shotsift.index.patches import PATCH_CODES
from shotsift.index.records import EMBEDDINGS
from shotsift.index.store import Index
from shotsift.index.streams import LazyArray
from shotsift.models.spec import FRAME_SHARE, MODEL
from shotsift.v1.pipeline_pb2 import Vectors
from shotsift.v1.records_pb2 import Concept, Source

CONCEPTS = "car, tree, flag, dog, chair, window, bottle, boat".split(", ")
LAYERS = frozenset({"scores", "embeddings", "patches", "text"})
_BANDS, _STORY_SHOTS, _CODED_FRAMES, _SHOTS_AT_ONCE = 4, 12, 3, 256
_SIGNS_AT = layout.FIRST_PLANE_AT + layout.PATCHES


class Mosaics:
    """Takes its frames from real indexes. With `concepts`, it has one bank of only those."""

    def __init__(self, indexes: Sequence[Path], concepts: Sequence[str] | None = None) -> None:
        records, self._frames = map(np.stack, zip(*_coded_frames(indexes), strict=True))
        steps = records[:, : layout.MEAN_AT].copy().view(np.float32)
        self._means = records[:, layout.MEAN_AT : layout.BARS_AT].view(np.int8) * steps[:, :1]
        self._bars = records[:, layout.BARS_AT : layout.FIRST_PLANE_AT]
        self._scales = records[:, layout.FIRST_PLANE_AT : _SIGNS_AT] * steps[:, 1:]
        self._signs = records[:, _SIGNS_AT:]
        self.banks = [*default_banks().values()]
        every = ConceptVectors.joined([*map(read_vectors, self.banks)])
        vectors, on_patches = every.vectors, every.on_patches
        if concepts:
            names = [concept.name for bank in self.banks for concept in bank.concepts]
            chosen = [*map(names.index, concepts)]
            vectors, on_patches = vectors[chosen], on_patches[chosen]
            listed = [Concept(name=name) for name in concepts]
            self.banks = [make_bank("objects", MODEL, OBJECTS.name, listed)]
        # (concepts, frames): the part of a score that blends, and by band the part that does not.
        on_means = vectors @ (self._means + np.float32(FRAME_SHARE) * self._frames).T
        self._blending = np.where(on_patches[:, None], on_means, vectors @ self._frames.T)
        self._best = np.zeros((len(vectors), _BANDS, len(records)), np.float32)
        along = vectors[on_patches] @ patch_axes()["queries"].T
        for frame in range(len(records)):
            self._best[on_patches, :, frame] = self._best_of_bands(frame, along)
        noise = np.random.default_rng(0).standard_normal((4096, layout.WIDTH), np.float32)
        self._noise = 0.2 * self._frames.std(axis=0) * noise

    def fill(
        self,
        index: Index,
        shots: int,
        words: Sequence[str] = (),
        *,
        layers: Collection[str] = LAYERS,
        channels: Sequence[str] = synthetic.CHANNELS,
        seed: int = 0,
        segment_sources: int = synthetic.SEGMENT_SOURCES,
        uncoded_segments: int = 0,
    ) -> None:
        """Every shot has scores. The oldest `uncoded_segments` lack patch codes, to save room."""

        def draw(number: int, sources: Sequence[Source], counts: np.ndarray):
            random = np.random.default_rng([seed, number])
            picks, shares = self._stories(random, [source.channel for source in sources])
            rows, first = np.arange(len(picks)), 0
            for bank in self.banks:
                some = slice(first, first := first + len(bank.concepts))
                found = _codes(self._blending[some], self._best[some], picks, shares)
                names = "minimum", "maximum", "total", "codes"
                yield bank_key(bank), {"rows": rows, **dict(zip(names, found, strict=True))}
            if "embeddings" in layers:
                vectors = self._vectors(random, picks, shares, counts)
                yield EMBEDDINGS, pack_embeddings(rows, vectors, counts.astype(np.int64))
            if "patches" in layers and number >= uncoded_segments:
                yield PATCH_CODES, {"rows": rows} | self._patch_codes(picks, shares, counts)

        options = {"channels": channels, "segment_sources": segment_sources}
        words = words if "text" in layers else ()
        synthetic.fill_index(index, shots, self.banks, words, draw, **options)

    def shots(self, random: np.random.Generator, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Gives unrelated shots' scores, and an embedding for each."""
        picks = random.integers(len(self._frames), size=(count, _BANDS), dtype=np.uint16)
        shares = _shares(random, count)
        scores = (self._blending[:, picks] * shares).sum(axis=2)
        scores += self._best[:, np.arange(_BANDS), picks].max(axis=2)
        return scores.T, self._vectors(random, picks, shares, np.ones(count, np.uint8))

    def _best_of_bands(self, frame: int, along: np.ndarray) -> np.ndarray:
        """Gives (concepts, bands): the mean of the best two patches, less the mean patch's part."""
        bits = np.unpackbits(self._signs[frame], bitorder="little").reshape(layout.PATCHES, -1)
        scores = (2 * bits.astype(np.float32) - 1) * self._scales[frame, :, None] @ along.T
        scores -= np.float32(layout.BAR_STEP) * self._bars[frame, :, None]
        bands = scores.reshape(_BANDS, -1, len(along))
        best = bands.max(axis=1, keepdims=True)
        return (best[:, 0] + np.where(bands == best, -1, bands).max(axis=1)).T / 2

    def _stories(self, random: np.random.Generator, channels: Sequence[str]):
        """Gives each shot's real frames, and their shares in its blend."""
        frames, shots, picks = len(self._frames), synthetic.SOURCE_SHOTS, []
        topical = random.lognormal(size=frames)
        for channel in channels:
            taste = np.random.default_rng(xxh32_intdigest(channel.encode())).lognormal(size=frames)
            weights = topical * taste / (topical @ taste)
            own = random.choice(frames, (shots, _BANDS), p=weights)
            own[:, :2] = own[np.cumsum(random.random(shots) < 1 / _STORY_SHOTS) % shots, :2]
            picks.append(own)
        return np.concatenate(picks).astype(np.uint16), _shares(random, shots * len(channels))

    def _vectors(self, random: np.random.Generator, picks, shares, counts) -> np.ndarray:
        noises = random.integers(len(self._noise), size=(counts.sum(dtype=int), 2))
        return _blended(self._frames, self._noise, picks, shares, counts, noises)

    def _patch_codes(self, picks, shares, counts) -> ArrayDict:
        """A shot's records are alike. One with a single frame has a fine record, as a real one."""
        sizes = [[layout.FINE_BYTES], *([layout.COARSE_BYTES] * n for n in (2, _CODED_FRAMES))]
        kinds = counts.clip(max=_CODED_FRAMES) - 1
        lengths = np.array([Vectors(frames=map(bytes, own)).ByteSize() for own in sizes])[kinds]

        def pieces() -> Iterator[np.ndarray]:
            for start in range(0, len(picks), _SHOTS_AT_ONCE):
                some, messages = slice(start, start + _SHOTS_AT_ONCE), []
                for record, kind in zip(
                    self._records(picks[some], shares[some]), kinds[some], strict=True
                ):
                    frames = [record[: sizes[kind][0]].tobytes()] * len(sizes[kind])
                    messages.append(Vectors(frames=frames).SerializeToString())
                yield np.frombuffer(b"".join(messages), np.uint8)

        return {
            "messages": LazyArray(np.dtype(np.uint8), (int(lengths.sum()),), pieces),
            "messages_offsets": np.append(0, lengths.cumsum()),
        }

    def _records(self, picks, shares) -> np.ndarray:
        """Gives fine records whose second plane repeats the first, and so adds nothing."""

        def banded(values: np.ndarray) -> np.ndarray:
            bands = values.reshape(len(values), _BANDS, -1)
            return bands[picks, np.arange(_BANDS)].reshape(len(picks), -1)

        means, scales = np.einsum("sb,sbw->sw", shares, self._means[picks]), banded(self._scales)
        steps = np.column_stack([np.abs(means).max(axis=1) / 127, scales.max(axis=1) / 255]) + 1e-12
        scales, signs = scales / steps[:, 1:], banded(self._signs)
        parts = [steps.view(np.uint8), np.rint(means / steps[:, :1]).astype(np.int8).view(np.uint8)]
        parts.append(banded(self._bars))
        for weight in 1, 1.5:
            parts += np.rint(scales / weight).astype(np.uint8), signs
        return np.hstack(parts)


def real_arguments(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the folder that holds reels/")
    parser.add_argument("--work", type=Path, required=True, help="where the indexes are kept")
    parser.add_argument("--real", type=Path, help="an index to draw from, in place of the reels")
    return parser


def real_indexes(arguments: argparse.Namespace) -> list[Path]:
    if arguments.real:
        return [arguments.real]
    return [arguments.work / reel.stem for reel in indexed_reels(arguments.data, arguments.work)]


def caption_words(data: Path) -> list[str]:
    """Gives COCO's captions, word by word."""
    captions = json.loads(read_text(data / "vocabulary" / "captions_val2017.json.gz"))
    return " ".join(entry["caption"] for entry in captions["annotations"]).split()


def _coded_frames(indexes: Sequence[Path]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yields a coarse record and an embedding for each shot."""
    for folder in indexes:
        with open_index(Settings(data=folder)) as index:
            for segment in index.snapshot().segments:
                vectors, firsts = segment.embeddings[0].frames(EVERY)
                for row, first in enumerate(firsts):
                    coded = Vectors.FromString(segment.message(PATCH_CODES, row)).frames
                    number = next(n for n, record in enumerate(coded) if record)
                    record = np.frombuffer(coded[number], np.uint8, layout.COARSE_BYTES)
                    yield record, vectors[first + number]


def _shares(random: np.random.Generator, count: int) -> np.ndarray:
    """The first band's frame leads, as one thing does in most pictures."""
    return random.dirichlet([10, 3, 1.5, 1.5], count).astype(np.float32)


@numba.njit(fastmath=True)
def _codes(blending, best, picks, shares):
    """Scores the shots, and packs the scores as `pack_scores` does, in a fifth of its time."""
    minimum, maximum = np.empty(len(best), np.float32), np.empty(len(best), np.float32)
    total, codes = np.empty(len(best)), np.empty((len(best), len(picks)), np.uint8)
    scores = np.empty(len(picks), np.float32)
    for concept in range(len(best)):
        own, bands = blending[concept], best[concept]
        low, high, added = np.float32(9), np.float32(-9), 0.0
        for shot in range(len(picks)):
            score, top = np.float32(0), np.float32(-9)
            for band in range(_BANDS):
                score += own[picks[shot, band]] * shares[shot, band]
                top = max(top, bands[band, picks[shot, band]])
            scores[shot] = score = score + top
            low, high, added = min(low, score), max(high, score), added + score
        minimum[concept], maximum[concept], total[concept] = low, high, added
        scale = np.float32(255) / (high - low)
        for shot in range(len(picks)):
            codes[concept, shot] = np.int32((scores[shot] - low) * scale + np.float32(0.5))
    return minimum, maximum, total, codes


@numba.njit(fastmath=True)
def _blended(frames, noise, picks, shares, counts, noises):
    vectors, at = np.empty((len(noises), frames.shape[1]), np.int16), 0
    blend = np.empty(frames.shape[1], np.float32)
    for shot in range(len(picks)):
        blend[:] = 0
        for band in range(_BANDS):
            frame, share = frames[picks[shot, band]], shares[shot, band]
            for i in range(len(blend)):
                blend[i] += share * frame[i]
        for _ in range(counts[shot]):
            one, other, out = noise[noises[at, 0]], noise[noises[at, 1]], vectors[at]
            for i in range(len(blend)):
                out[i] = np.int32((blend[i] + one[i] - other[i]) * np.float32(30_000))
            at += 1
    return vectors
