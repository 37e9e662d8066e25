"""Reads stored scores as Arrow columns, one for each concept."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from shotsift.core.arrays import Floats, Rows
from shotsift.core.errors import NotFoundError
from shotsift.core.folding import fold
from shotsift.index.files import in_blocks
from shotsift.index.layers import CODE_FRACTIONS, Places, SealedScores, between
from shotsift.index.snapshot import Place, by_segment
from shotsift.index.view import IndexView
from shotsift.v1.records_pb2 import Bank

# From so many concepts on, it is quicker to read all of a shot's scores.
_MANY_CONCEPTS, _AT_ONCE = 64, 256
# From so many on, it is quicker to work out the score of each code once.
_MANY_SHOTS = 256


class BankColumns(NamedTuple):
    key: str
    # Each column's name, by its concept's place in the bank.
    names: dict[int, str]


def choose_scores(
    snapshot: IndexView, banks: Sequence[str], concepts: Sequence[str]
) -> list[BankColumns]:
    """Finds the named banks and concepts, or all of them. Raises NotFoundError."""
    stored = {key: snapshot.banks[key] for key in sorted(snapshot.ranges) if key in snapshot.banks}
    versions = Counter(bank.name for bank in stored.values())
    wanted_banks = {name.casefold() for name in banks}
    if unknown := wanted_banks - {name.casefold() for name in versions}:
        choices = ", ".join(versions) or "none"
        raise NotFoundError(f"the index has no bank {min(unknown)[:200]!r}; it has {choices}")
    chosen, wanted, found = [], {fold(name): name for name in concepts}, set[str]()
    for key, bank in stored.items():
        if not banks or bank.name.casefold() in wanted_banks:
            prefix, names = key if versions[bank.name] > 1 else bank.name, {}
            for at, words in enumerate(_words(bank)):
                if not wanted or (hit := wanted.keys() & map(fold, words)):
                    names[at] = f"{prefix}/{words[0]}"
                    found.update(hit if wanted else ())
            chosen += [BankColumns(key, names)] if names else []
    if unknown := wanted.keys() - found:
        name = wanted[min(unknown)][:200]
        raise NotFoundError(f"no stored concept is named {name!r}; see shotsift concepts")
    return chosen


def score_columns(bank: BankColumns, places: Sequence[Place]) -> Iterator[pa.Array]:
    """Gives raw scores, and null for a shot that lacks the bank."""
    concepts = [*bank.names]
    scores = np.zeros((len(concepts), len(places)), np.float32)
    is_known = np.zeros(len(places), np.bool_)
    for segment, positions, rows in by_segment(places):
        for layer in segment.scores.get(bank.key, ()):
            among, found = segment.find(layer, rows)
            targets, found = np.array(positions)[among], np.asarray(found)
            if not len(found):
                continue
            is_known[targets] = True
            if isinstance(layer, SealedScores) and len(concepts) >= _MANY_CONCEPTS:
                for some, values in _decoded(layer, concepts, found):
                    scores[some, _as_slice(targets)] = values
            elif len(concepts) < _MANY_CONCEPTS:
                scores[:, targets] = [layer.column(concept, found) for concept in concepts]
            else:
                for at in range(0, len(found), _AT_ONCE):
                    some = slice(at, at + _AT_ONCE)
                    values = np.stack(layer.values(found[some])).T
                    scores[:, _as_slice(targets[some])] = values[concepts]
    validity = pa.py_buffer(np.packbits(is_known, bitorder="little"))
    for column in scores:
        yield pa.Array.from_buffers(pa.float32(), len(places), [validity, pa.py_buffer(column)])


def _decoded(
    layer: SealedScores, concepts: list[int], places: Rows
) -> Iterator[tuple[slice, Floats]]:
    """Yields some of the concepts at a time, with their scores as (concepts, places)."""
    codes = in_blocks(layer.arrays, "codes").columns(places)
    for at in range(0, len(concepts), _AT_ONCE):
        own = concepts[some := slice(at, at + _AT_ONCE)]
        low, high = (layer.arrays[end][own, None] for end in ("minimum", "maximum"))
        if len(places) < _MANY_SHOTS:
            yield some, between(low, high, CODE_FRACTIONS[codes[own]]).astype(np.float32)
        else:
            levels = between(low, high, CODE_FRACTIONS).astype(np.float32)
            yield some, np.array([*map(np.ndarray.take, levels, codes[own])])


def _as_slice(positions: Rows) -> Places:
    """Writing to a run of columns is several times as quick as to a list of them."""
    is_run = (np.diff(positions) == 1).all()
    return slice(positions[0], positions[-1] + 1) if is_run else positions


def _words(bank: Bank) -> Iterator[list[str]]:
    return ([concept.name, *concept.synonyms] for concept in bank.concepts)
