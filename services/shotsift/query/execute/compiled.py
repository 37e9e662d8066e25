"""A shortcut for formulas over stored columns: one compiled pass over all sealed segments."""

from collections.abc import Sequence
from itertools import pairwise, starmap
from typing import Any

import numpy as np

from shotsift.core.arrays import Bools, Bytes, Rows
from shotsift.core.parallel import THREADS, shared_map
from shotsift.index.files import in_blocks
from shotsift.index.layers import CODE_FRACTIONS, TOP_CODE, SealedScores, between
from shotsift.index.mapping import fetch_unless_cached, is_cold
from shotsift.index.sealed import SealedSegments
from shotsift.index.segment import Segment
from shotsift.query.execute.scored import ScoredShots
from shotsift.query.execute.scorer import Scorer
from shotsift.query.execute.top import TopK
from shotsift.query.parse.language import Keyword, Node, Not, Or, conjuncts_of
from shotsift.query.plan.fusion import is_additive, least_weight

_ARRAYS = ("codes", "minimum", "maximum")
_FLOAT_BYTES = 4
_SHOTS_A_THREAD = 2_000_000


class _Layout:
    """Where one bank's arrays lie in memory, for the segments that have it for every shot."""

    def __init__(self, sealed: SealedSegments, bank: str, concepts: int) -> None:
        self._concepts = concepts
        self._segments = sealed.segments
        self._bank = bank
        self._is_known = np.zeros(len(self._segments), np.bool_)
        self._addresses = np.zeros((len(self._segments), 3), np.int64)
        # Where each segment's times of storing lie, and its size, once its `addresses` are known.
        self.stored = np.zeros(len(self._segments), np.int64)
        self.sizes = np.zeros(len(self._segments), np.int64)
        self._mapped: list[object] = []
        self._layers: dict[int, SealedScores] = {}
        # By concept, the segments whose codes have been asked of the disk.
        self._is_fetched: dict[int, Bools] = {}
        self._is_checked: dict[int, Bools] = {}

    def addresses(self, numbers: Rows) -> Rows:
        """Gives where these segments' codes, minima and maxima lie, or zeros."""
        for number in numbers[~self._is_known[numbers]].tolist():
            segment = self._segments[self._segments.names[number]]
            self.sizes[number] = segment.table.size
            for layer in segment.scores.get(self._bank, ()):
                if isinstance(layer, SealedScores) and layer.size == self.sizes[number]:
                    arrays = [in_blocks(layer.arrays, name).unchecked for name in _ARRAYS]
                    concepts = len(arrays[1])
                    expected = [("|u1", (concepts, layer.size)), *[("<f4", (concepts,))] * 2]
                    if [
                        (a.dtype.str, a.shape) for a in arrays
                    ] != expected or concepts != self._concepts:
                        layer.fail("its arrays have the wrong shapes")
                    stored = in_blocks(segment.table.arrays, "stored").unchecked
                    if (stored.dtype.str, stored.shape) != ("<i8", (layer.size,)):
                        layer.fail("its table has the wrong shape")
                    self.stored[number] = stored.ctypes.data
                    # An address lasts only as long as its array, so none is ever replaced.
                    self._mapped.append([*arrays, stored])
                    self._layers[number] = layer
                    self._addresses[number] = [array.ctypes.data for array in arrays]
            self._is_known[number] = True
        return self._addresses[numbers]

    def column(self, numbers: Rows, position: int) -> Rows:
        """Gives one concept's addresses, and asks the disk for its codes."""
        found, sizes = self.addresses(numbers), self.sizes[numbers]
        has = found[:, 0] > 0
        found[:, 0] += position * sizes
        found[:, 1:] += position * _FLOAT_BYTES
        found[~has] = 0
        is_fetched = self._is_fetched.setdefault(position, np.zeros(len(self.sizes), np.bool_))

        def fetch(some: Sequence[int]) -> None:
            for number in some:
                self._layers[number].fetch(position)

        if is_cold():
            fetch_unless_cached(numbers[has & is_fetched[numbers]].tolist(), fetch)
        fetch(numbers[has & ~is_fetched[numbers]].tolist())
        is_fetched[numbers] = True
        return found

    def check(self, numbers: Rows, position: int) -> None:
        """Raises DamagedFileError if what `column` gave is not as it was written."""
        is_checked = self._is_checked.setdefault(position, np.zeros(len(self.sizes), np.bool_))
        for number in numbers[~is_checked[numbers]].tolist():
            if layer := self._layers.get(number):
                for name in _ARRAYS:
                    in_blocks(layer.arrays, name).check(position, position + 1)
        is_checked[numbers] = True


def load() -> None:
    from shotsift.query.execute import kernel

    kernel.load()


def offer_best(
    scorer: Scorer, node: Node, segments: Sequence[Segment], top: TopK
) -> Sequence[Segment]:
    """Returns the segments that it could not search. It takes only an `and` of `or`s."""
    snapshot, readers, groups = scorer.snapshot, scorer.matcher.readers, _groups(node)
    literals = [
        (k, negated) for group in groups for k, negated in group if k and readers[k].columns
    ]
    if not scorer.may_compile or len(literals) < sum(map(len, groups)):
        return segments
    every = np.fromiter(map(snapshot.segment_numbers.__getitem__, segments), np.int64)
    sealed = snapshot.sealed
    if not len(numbers := np.sort(every[every < len(sealed.segments)])):
        return segments

    addresses = np.zeros((len(numbers), len(literals), 3), np.int64)
    columns = []
    for term, (keyword, _) in enumerate(literals):
        for bank, position in readers[keyword].columns.items():
            # A layout that another thread is using must never be replaced: its files would go.
            layout = sealed.derived.get(bank) or sealed.derived.setdefault(
                bank, _Layout(sealed, bank, len(snapshot.banks[bank].concepts))
            )
            found = layout.column(numbers, position)
            np.copyto(addresses[:, term], found, where=found > 0)
            columns.append((layout, position))
    from shotsift.query.execute import kernel  # Only now, so that the disk works while it loads.

    for layout, position in columns:
        layout.check(numbers, position)
    is_whole = addresses[:, :, 0].all(axis=1)
    codes_at, lows_at, highs_at = addresses[is_whole].transpose(2, 0, 1).copy()
    lows, highs = kernel.floats_at(lows_at), kernel.floats_at(highs_at)
    # A cursor keeps its first page's ranges, and the loop cannot clip scores that pass them.
    ranges = [scorer.statistics[keyword] for keyword, _ in literals]
    fits = ((lows >= [r.minimum for r in ranges]) & (highs <= [r.maximum for r in ranges])).all(1)
    done, codes_at, lows, highs = numbers[is_whole][fits], codes_at[fits], lows[fits], highs[fits]
    ends = np.stack([lows, highs]).astype(np.float64)
    for term, (_, negated) in enumerate(literals):
        scaled = ranges[term].scaled(ends[..., term])
        ends[..., term] = 1 - scaled if negated else scaled
    weights = np.array([least_weight(operand, scorer.weights) for operand in conjuncts_of(node)])
    masks = np.zeros(len(snapshot.segments), np.int64)
    for segment, mask in scorer.matcher.allowed.items():
        if mask is not None:
            masks[snapshot.segment_numbers[segment]] = mask.ctypes.data
    by_segment: tuple[Any, ...] = (
        layout.sizes[done],
        codes_at,
        masks[done],
        np.max([layout.stored[done] for layout, _ in columns], axis=0),
        ends[0],
        (ends[1] - ends[0]) / TOP_CODE,
    )
    additive = is_additive(scorer.request.fusion) or len(groups) == 1
    formula = np.cumsum([0, *map(len, groups)]), weights / weights.sum(), additive, top.limit

    def best_of(part: slice) -> tuple[Rows, Rows, Bytes]:
        arguments: list[Any] = [*(values[part] for values in by_segment), *formula]
        at, rows, codes, lost_at, lost_rows = kernel.best_rows(*arguments)
        for segment, _, own in snapshot.split(np.column_stack([done[part][lost_at], lost_rows])):
            in_blocks(segment.table.arrays, "stored").check_rows(own)
        return at + part.start, rows, codes

    parts = min(
        THREADS, 1 + min(by_segment[0].sum(), scorer.matcher.shard.shots) // _SHOTS_A_THREAD
    )
    bounds = [len(done) * part // parts for part in range(parts + 1)]
    found_in_parts = shared_map(best_of, [*starmap(slice, pairwise(bounds))])
    at, rows, codes = map(np.concatenate, zip(*found_in_parts, strict=True))
    columns_read = between(lows[at], highs[at], CODE_FRACTIONS[codes]).T
    raw = {keyword: scores for (keyword, _), scores in zip(literals, columns_read, strict=True)}
    top.add(ScoredShots.of(done[at], rows, scorer.fused(scorer.scaled(raw), node), raw))
    is_left = np.ones(len(snapshot.segments), np.bool_)
    is_left[done] = False
    return [snapshot.segments[number] for number in every[is_left[every]].tolist()]


def _groups(root: Node) -> Sequence[Sequence[tuple[Keyword | None, bool]]]:
    """Reads the root as an `and` of `or`s of (keyword, is negated). None is any other node."""

    def literal(node: Node) -> tuple[Keyword | None, bool]:
        inner = node.operand if isinstance(node, Not) else node
        return inner if isinstance(inner, Keyword) else None, inner is not node

    return [
        [*map(literal, operand.operands if isinstance(operand, Or) else [operand])]
        for operand in conjuncts_of(root)
    ]
