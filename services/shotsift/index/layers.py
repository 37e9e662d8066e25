"""Layers: a bank's scores, frame embeddings, text or further vectors, for some rows of a table."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shotsift.core.arrays import Bools, Bytes, Doubles, Floats, Rows
from shotsift.index.blocks import BlockArray
from shotsift.index.files import ArrayDict, Arrays, MappedArrays, in_blocks
from shotsift.index.mapping import is_cold
from shotsift.index.records import EMBEDDINGS, Range, is_bank
from shotsift.index.streams import pieces_of
from shotsift.index.strings import Strings, pack_strings

TOP_CODE = 255
_BLOCK_FRAMES = 256
# One shot in so many, or fewer, are few.
_FEW = 8
CODE_FRACTIONS = np.arange(TOP_CODE + 1) / TOP_CODE

# Some of a table's or a layer's shots, or with EVERY all of them.
Places = Rows | slice
EVERY = slice(None)
# Says which of some scores pass, each on its own.
Test = Callable[[Doubles], Bools]


def normalize(scores: Doubles, minimum: float, maximum: float) -> Doubles:
    """Scales scores to 0 to 1 by min-max. If every shot scores alike, each gets 0.5."""
    if maximum <= minimum:
        return np.where(np.isnan(scores), np.nan, 0.5)
    # `clip` takes several times as long to call.
    scaled: Doubles = np.minimum(np.maximum((scores - minimum) / (maximum - minimum), 0), 1)
    return scaled


def spans(firsts: Rows, lasts: Rows) -> Rows:
    """Gives the numbers from each first up to its last, one range after another."""
    counts = lasts - firsts
    numbers: Rows = np.repeat(lasts - counts.cumsum(), counts) + np.arange(counts.sum())
    return numbers


def pack_layer(name: str, rows: Rows, values: Sequence[NDArray[Any]]) -> ArrayDict:
    if name == EMBEDDINGS:
        return pack_embeddings(rows, np.concatenate(values), np.array([*map(len, values)]))
    if is_bank(name):
        return pack_scores(rows, np.stack(values).T)
    return {"rows": rows, **pack_strings("messages", [message.data for message in values])}


def pack_embeddings(rows: Rows, vectors: NDArray[np.int16], counts: Rows) -> ArrayDict:
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors, dtype=np.float32)).clip(min=1)
    starts = np.cumsum(counts, dtype=np.int64) - counts
    return {"rows": rows, "starts": starts, "vectors": vectors, "lengths": lengths}


def pack_scores(rows: Rows, scores: Floats) -> ArrayDict:
    """Packs scores of shape (concepts, rows) as a layer file's arrays."""
    own = Range.of(scores.T)
    return {
        "rows": rows,
        "minimum": own.minimum,
        "maximum": own.maximum,
        "total": own.total,
        "codes": codes_of(scores, own.minimum, own.maximum),
    }


def codes_of(scores: Floats | Doubles, minimum: Floats, maximum: Floats) -> Bytes:
    """Rounds scores (concepts, shots) to the nearest of the levels between each concept's ends."""
    span = maximum.astype(np.float64) - minimum
    steps = scores - minimum[:, None].astype(np.float64)
    steps *= (TOP_CODE / np.where(span, span, 1))[:, None]
    return np.rint(steps, out=steps).clip(0, TOP_CODE, out=steps).astype(np.uint8, order="C")


class RawScores:
    """Scores in the tail, which wait to be sealed."""

    def __init__(self, rows: Rows, scores: Sequence[Floats]) -> None:
        self.rows, self.size = rows, len(rows)
        self._scores = scores
        self._columns: dict[int, Doubles] = {}

    def column(self, concept: int, places: Places) -> Doubles:
        if not isinstance(places, slice):
            return np.array([self._scores[at][concept] for at in places.tolist()], np.float64)
        if concept not in self._columns:
            self._columns[concept] = np.array([s[concept] for s in self._scores], np.float64)
        return self._columns[concept][places]

    def where(self, concept: int, test: Test) -> Bools:
        return test(self.column(concept, EVERY))

    def where_with(self, gains: Doubles, frame_counts: Bytes, concept: int, test: Test) -> Bools:
        """Adds to each shot's score the gain for its number of frames, and tests the sum."""
        return test(self.column(concept, EVERY) + gains.take(frame_counts, mode="clip"))

    def weighted_sum(self, concepts: Rows, weights: Floats, places: Places) -> Floats:
        columns = [self.column(concept, places) for concept in concepts.tolist()]
        return weights @ np.array(columns, np.float32)

    def range(self, places: Places) -> Range:
        return Range.of(np.stack(self._scores)[places])

    def values(self, places: Rows) -> list[Floats]:
        """Gives each of these shots' scores."""
        return [self._scores[at] for at in places.tolist()]


class _PackedLayer:
    def __init__(self, arrays: Arrays) -> None:
        self.arrays = arrays

    @property
    def rows(self) -> Rows:
        return self.arrays["rows"]

    @cached_property
    def size(self) -> int:
        """How many shots it has. This reads none of its arrays."""
        return len(in_blocks(self.arrays, "rows").unchecked)


class SealedScores(_PackedLayer):
    """A byte for each score, normalized to the layer's own range, so that it never goes stale."""

    def __init__(self, arrays: MappedArrays) -> None:
        super().__init__(arrays)
        self.fail = arrays.fail

    def codes(self, concept: int) -> Bytes:
        codes: Bytes = in_blocks(self.arrays, "codes").rows(concept, concept + 1)[0]
        return codes

    def fetch(self, concept: int) -> None:
        """Asks the disk for a concept's codes, and for the ends of the scales if they are new."""
        in_blocks(self.arrays, "codes").fetch_row(concept)
        for name in ("minimum", "maximum"):
            if not (ends := in_blocks(self.arrays, name)).was_read(concept):
                ends.fetch_row(concept)

    def column(self, concept: int, places: Places) -> Doubles:
        return self._levels(concept).take(self.codes(concept)[places])

    def where(self, concept: int, test: Test) -> Bools:
        """Tests the 256 scores that a code can stand for, in place of every shot's."""
        return _look_up(test(self._levels(concept)), self.codes(concept))

    def where_with(self, gains: Doubles, frame_counts: Bytes, concept: int, test: Test) -> Bools:
        codes = self.codes(concept)
        *by_count, usual = test(self._levels(concept) + gains[:, None])
        passes = _look_up(usual, codes)
        for count, own in enumerate(by_count):
            if np.count_nonzero(differs := own ^ usual):
                passes ^= _look_up(differs, codes) & (frame_counts == count)
        return passes

    def weighted_sum(self, concepts: Rows, weights: Floats, places: Places) -> Floats:
        """Adds up several concepts' scores, with their ranges folded into the weights."""
        for concept in concepts.tolist() if isinstance(places, slice) and is_cold() else ():
            self.fetch(concept)
        low, high = self.arrays["minimum"][concepts], self.arrays["maximum"][concepts]
        codes = np.array([self.codes(concept)[places] for concept in concepts.tolist()])
        # Unlike `@`, einsum makes no copy of the codes as floats.
        total: Floats = np.einsum("i,ij", weights * (high - low) / TOP_CODE, codes)
        total += weights @ low
        return total

    def _levels(self, concept: int) -> Doubles:
        low, high = self.arrays["minimum"][concept], self.arrays["maximum"][concept]
        return between(low, high, CODE_FRACTIONS)

    def range(self, places: Places) -> Range:
        low, high = self.arrays["minimum"], self.arrays["maximum"]
        if isinstance(places, slice):
            if "least" in self.arrays:  # The shots at the ends of its scale may be gone.
                low, high = self.arrays["least"], self.arrays["greatest"]
            return Range(low, high, self.arrays["total"], self.size)
        pieces = (piece.take(places, axis=1) for piece in pieces_of(self.arrays["codes"]))
        found = np.hstack([(c.min(1), c.max(1), c.sum(1, np.uint32) / len(places)) for c in pieces])
        least, most, mean = between(low, high, found / TOP_CODE)
        return Range(*_inwards(least, most), mean * len(places), len(places))

    def range_without(self, gone: Rows) -> Range:
        """Gives the range of the other shots, of which there must be some.

        Where few are gone, it reads only their codes, and those of the concepts whose end they had.
        """
        kept = np.delete(np.arange(self.size), gone)
        if not len(gone) or _FEW * len(gone) > self.size:
            return self.range(kept if len(gone) else EVERY)
        low, high, whole = self.arrays["minimum"], self.arrays["maximum"], self.range(EVERY)
        codes = in_blocks(self.arrays, "codes").columns(gone)
        found = np.array([codes.min(1), codes.max(1), codes.sum(1, np.uint32) / len(gone)])
        least, most, mean = between(low, high, found / TOP_CODE)
        minimum, maximum = whole.minimum.copy(), whole.maximum.copy()
        had_an_end = (least <= minimum) | (most >= maximum)
        for at in np.flatnonzero(had_an_end & (minimum < maximum)).tolist():
            own = self.codes(at)[kept]
            ends = self._levels(at)[[[own.min()], [own.max()]]]
            minimum[at : at + 1], maximum[at : at + 1] = _inwards(*ends)
        return Range(minimum, maximum, whole.total - mean * len(gone), len(kept))

    def values(self, places: Rows) -> list[Floats]:
        """Gives each of these shots' scores, as its codes give them."""
        codes = in_blocks(self.arrays, "codes").columns(places)
        scores = between(self.arrays["minimum"], self.arrays["maximum"], CODE_FRACTIONS[codes.T])
        return list(scores.astype(np.float32, order="C"))


def _inwards(least: Doubles, most: Doubles) -> tuple[Floats, Floats]:
    """Rounds a range inwards, so that the best and worst shots still score exactly 1 and 0."""
    minimum, maximum = least.astype("<f4"), most.astype("<f4")
    np.nextafter(minimum, np.float32(np.inf), out=minimum, where=minimum < least)
    np.nextafter(maximum, np.float32(-np.inf), out=maximum, where=maximum > most)
    return minimum, maximum


def _look_up(passes: Bools, codes: Bytes) -> Bools:
    """Gives `passes[codes]`. Those that pass are usually one run, which is quicker to test."""
    run = passes.nonzero()[0]
    if not len(run):
        return np.zeros(len(codes), np.bool_)
    first, last = int(run[0]), int(run[-1])
    # Codes below the first wrap round, to above the last.
    return codes - first <= last - first if last - first < len(run) else passes.take(codes)


def between(low: Floats, high: Floats, fractions: Doubles) -> Doubles:
    # In this form, both ends come back exactly.
    return low * (1 - fractions) + high * fractions


class Embeddings(_PackedLayer):
    @cached_property
    def vectors(self) -> BlockArray:
        return in_blocks(self.arrays, "vectors")

    def similarities(
        self, targets: Floats, places: Places = EVERY, mean_shares: Floats | None = None
    ) -> Floats:
        """Gives each target's best product with each shot's frames, as (targets, shots).

        With `mean_shares` (targets, 1), the frames' mean product takes that share of the result.
        """
        frames, starts = self.frame_numbers(places)
        vectors, lengths = self.vectors, self.arrays["lengths"][frames]
        # A block at a time, so that its floats stay in the processor's cache.
        parts = (slice(at, at + _BLOCK_FRAMES) for at in range(0, len(lengths), _BLOCK_FRAMES))
        blocks = (
            vectors.rows(p.start, p.stop) if isinstance(frames, slice) else vectors.take(frames[p])
            for p in parts
        )
        products = np.concatenate([block.astype(np.float32) @ targets.T for block in blocks]).T
        products /= lengths
        best: Floats = np.maximum.reduceat(products, starts, 1)
        if mean_shares is not None and len(starts) < len(lengths):
            counts = np.diff(starts, append=len(lengths))
            best += mean_shares * (np.add.reduceat(products, starts, 1) / counts - best)
        return best

    def frames(self, places: Places) -> tuple[Floats, Rows]:
        """Gives the shots' unit vectors, and where each shot's start among them."""
        frames, starts = self.frame_numbers(places)
        return self._vectors_at(frames) / self.arrays["lengths"][frames, None], starts

    def frame_numbers(self, places: Places) -> tuple[Places, Rows]:
        starts = self.arrays["starts"]
        if isinstance(places, slice):
            return EVERY, starts
        following = starts[np.minimum(places + 1, len(starts) - 1)]
        ends = np.where(places + 1 < len(starts), following, len(self.vectors.unchecked))
        counts = ends - starts[places]
        self.vectors.fetch(starts[places], ends)
        return spans(starts[places], ends), np.cumsum(counts) - counts

    def values(self, places: Rows) -> list[NDArray[np.int16]]:
        """Gives each of these shots' frames."""
        frames, starts = self.frame_numbers(places)
        return np.split(self._vectors_at(frames), starts[1:])[: len(places)]

    def _vectors_at(self, frames: Places) -> NDArray[np.int16]:
        return self.vectors.whole() if isinstance(frames, slice) else self.vectors.take(frames)


class MessageLayer(_PackedLayer):
    """A serialized message for each shot: a `Text`, or a `Vectors`."""

    def __init__(self, arrays: Arrays, size: int) -> None:
        super().__init__(arrays)
        self.size = size

    @cached_property
    def messages(self) -> Strings:
        return Strings(self.arrays, "messages")

    def values(self, places: Rows) -> list[Bytes]:
        content, starts, ends = self.messages.spans(places)
        self.messages.check(starts, ends)
        return [content[start:end] for start, end in zip(starts, ends, strict=True)]
