"""Reads stored scores as Arrow columns, one for each concept."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from shotsift.core.errors import NotFoundError
from shotsift.core.folding import fold
from shotsift.index.snapshot import Place, by_segment
from shotsift.index.view import IndexView
from shotsift.v1.records_pb2 import Bank

# From so many concepts on, it is quicker to read a shot's whole row, a few shots at a time.
_MANY_CONCEPTS, _ROWS_AT_ONCE = 64, 256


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
            is_known[targets] = True
            if len(concepts) < _MANY_CONCEPTS:
                scores[:, targets] = [layer.column(concept, found) for concept in concepts]
                continue
            for at in range(0, len(found), _ROWS_AT_ONCE):
                some = slice(at, at + _ROWS_AT_ONCE)
                scores[:, targets[some]] = np.stack(layer.values(found[some]), axis=1)[concepts]
    validity = pa.py_buffer(np.packbits(is_known, bitorder="little"))
    for column in scores:
        yield pa.Array.from_buffers(pa.float32(), len(places), [validity, pa.py_buffer(column)])


def _words(bank: Bank) -> Iterator[list[str]]:
    return ([concept.name, *concept.synonyms] for concept in bank.concepts)
