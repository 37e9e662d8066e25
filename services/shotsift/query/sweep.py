"""Finds the best shots for a formula over concepts, in one pass over all sealed segments."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise, starmap
from typing import Any

import numpy as np

from shotsift.core.arrays import Bools, Bytes, Rows
from shotsift.index.files import in_blocks
from shotsift.index.layers import CODE_FRACTIONS, TOP_CODE, SealedScores, between
from shotsift.index.mapping import fetch_soon
from shotsift.index.snapshot import SealedSegments, Snapshot
from shotsift.query.evidence import ConceptEvidence
from shotsift.query.fusion import is_additive, least_weight
from shotsift.query.language import Keyword, Node, Not, Or, conjuncts_of
from shotsift.query.parallel import THREADS, shared_map
from shotsift.query.scoring import Raw, Scoring

_ARRAYS = ("codes", "minimum", "maximum")
_FLOAT_BYTES = 4
_SHOTS_A_THREAD = 2_000_000


@dataclass(frozen=True)
class Swept:
    """Which segments were searched, and their best shots in no order, with perhaps some more."""

    done: Rows
    segments: Rows
    rows: Rows
    raw: Raw


class _Layout:
    """Where one bank's arrays lie in memory, for the segments that have it for every shot."""

    def __init__(self, sealed: SealedSegments, bank: str, concepts: int) -> None:
        self._concepts = concepts
        self._segments = [segment for _, segment in sorted(sealed.segments.items())]
        self._bank = bank
        self._is_known = np.zeros(len(self._segments), np.bool_)
        self._addresses = np.zeros((len(self._segments), 3), np.int64)
        self._mapped: list[object] = []
        self._layers: dict[int, SealedScores] = {}
        # By concept, the segments whose codes have been asked of the disk.
        self._is_fetched: dict[int, Bools] = {}
        self._is_checked: dict[int, Bools] = {}
        self.sizes = np.array([segment.table.size for segment in self._segments], np.int64)

    def addresses(self, numbers: Rows) -> Rows:
        """Of the codes, minima and maxima, or zeros. Only these segments' files are opened."""
        for number in numbers[~self._is_known[numbers]].tolist():
            for layer in self._segments[number].scores.get(self._bank, ()):
                if isinstance(layer, SealedScores) and layer.size == self.sizes[number]:
                    arrays = [in_blocks(layer.arrays, name).unchecked for name in _ARRAYS]
                    concepts = len(arrays[1])
                    expected = [("|u1", (concepts, layer.size)), *[("<f4", (concepts,))] * 2]
                    if [
                        (a.dtype.str, a.shape) for a in arrays
                    ] != expected or concepts != self._concepts:
                        layer.fail("its arrays have the wrong shapes")
                    # An address lasts only as long as its array, so none is ever replaced.
                    self._mapped.append(arrays)
                    self._layers[number] = layer
                    self._addresses[number] = found = [array.ctypes.data for array in arrays]
                    for address in found[1:]:
                        fetch_soon(address, concepts * _FLOAT_BYTES)
            self._is_known[number] = True
        return self._addresses[numbers]

    def column(self, numbers: Rows, position: int) -> Rows:
        """As `addresses`, of one concept."""
        found, sizes = self.addresses(numbers), self.sizes[numbers]
        has = found[:, 0] > 0
        found[:, 0] += position * sizes
        found[:, 1:] += position * _FLOAT_BYTES
        found[~has] = 0
        is_fetched = self._is_fetched.setdefault(position, np.zeros_like(self._is_known))
        new = has & ~is_fetched[numbers]
        for address, size in zip(found[new, 0].tolist(), sizes[new].tolist(), strict=True):
            fetch_soon(address, size)
        is_fetched[numbers] = True
        return found

    def check(self, numbers: Rows, position: int) -> None:
        """Raises DamagedFileError if what `column` gave is not as it was written."""
        is_checked = self._is_checked.setdefault(position, np.zeros_like(self._is_known))
        for number in numbers[~is_checked[numbers]].tolist():
            if layer := self._layers.get(number):
                for name in _ARRAYS:
                    in_blocks(layer.arrays, name).check(position, position + 1)
        is_checked[numbers] = True


def sweep(
    root: Node,
    scoring: Scoring,
    snapshot: Snapshot,
    numbers: Rows,
    masks: Mapping[int, Bools],
    count: int,
) -> Swept | None:
    """Over the segments with these numbers. None unless it is an `and` of `or`s of concepts."""
    groups, sealed = _groups(root), snapshot.sealed
    literals = [literal for group in groups for literal in group]
    evidence = [scoring.plan.evidence.get(keyword) for keyword, _ in literals if keyword]
    concepts = [concept for concept in evidence if isinstance(concept, ConceptEvidence)]
    if len(concepts) < len(literals) or not len(numbers):
        return None

    addresses = np.zeros((len(numbers), len(concepts), 3), np.int64)
    columns = []
    for term, concept in enumerate(concepts):
        for bank, position in concept.positions.items():
            # A layout that another thread is using must never be replaced: its files would go.
            layout = sealed.derived.get(bank) or sealed.derived.setdefault(
                bank, _Layout(sealed, bank, len(snapshot.banks[bank].concepts))
            )
            found = layout.column(numbers, position)
            np.copyto(addresses[:, term], found, where=found > 0)
            columns.append((layout, position))
    from shotsift.query import kernel  # Only now, so that the disk works while it loads.

    for layout, position in columns:
        layout.check(numbers, position)
    is_whole = addresses[:, :, 0].all(axis=1)
    done, (codes_at, lows_at, highs_at) = (
        numbers[is_whole],
        addresses[is_whole].transpose(2, 0, 1).copy(),
    )
    lows, highs = kernel.floats_at(lows_at), kernel.floats_at(highs_at)
    ends = np.stack([lows, highs]).astype(np.float64)
    keywords = [keyword for keyword, _ in literals if keyword]
    for term, keyword in enumerate(keywords):
        scaled = scoring.columns[keyword].scaled(ends[..., term])
        ends[..., term] = 1 - scaled if literals[term][1] else scaled
    weights = np.array([least_weight(operand, scoring.weights) for operand in conjuncts_of(root)])
    by_segment: tuple[Any, ...] = (
        layout.sizes[done],
        codes_at,
        np.array([masks[n].ctypes.data if n in masks else 0 for n in done.tolist()], np.int64),
        ends[0],
        (ends[1] - ends[0]) / TOP_CODE,
    )
    additive = is_additive(scoring.fusion) or len(groups) == 1
    formula = np.cumsum([0, *map(len, groups)]), weights / weights.sum(), additive, count

    def best_of(part: slice) -> tuple[Rows, Rows, Bytes]:
        arguments: list[Any] = [*(values[part] for values in by_segment), *formula]
        segments, rows, codes = kernel.best_rows(*arguments)
        return segments + part.start, rows, codes

    parts = min(THREADS, 1 + by_segment[0].sum() // _SHOTS_A_THREAD)
    bounds = np.linspace(0, len(done), parts + 1).astype(int)
    found_in_parts = shared_map(best_of, [*starmap(slice, pairwise(bounds))])
    segments, rows, codes = map(np.concatenate, zip(*found_in_parts, strict=True))
    raw = between(lows[segments], highs[segments], CODE_FRACTIONS[codes])
    return Swept(done, done[segments], rows, dict(zip(keywords, raw.T, strict=True)))


def _groups(root: Node) -> Sequence[Sequence[tuple[Keyword | None, bool]]]:
    """Each keyword with whether it is negated. None stands for anything deeper."""

    def literal(node: Node) -> tuple[Keyword | None, bool]:
        inner = node.operand if isinstance(node, Not) else node
        return inner if isinstance(inner, Keyword) else None, inner is not node

    return [
        [*map(literal, operand.operands if isinstance(operand, Or) else [operand])]
        for operand in conjuncts_of(root)
    ]
