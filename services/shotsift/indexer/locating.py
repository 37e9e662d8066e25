"""Writes locators for new segments, and merges them so that they stay few."""

from contextlib import closing
from typing import NamedTuple

import numpy as np

from shotsift.index.files import MappedArrays
from shotsift.index.locators import Locator, entries_of, pack_locator
from shotsift.index.sealed import SealedSegments
from shotsift.index.segment_set import open_segment
from shotsift.index.store import Index
from shotsift.indexer.drafts import Drafts

# Segments get a locator when this many lack one.
LEAST_SEGMENTS = 16
# A locator takes 20 bytes a key, and writing it some six times as much memory.
MOST_KEYS = 2**20
# A new locator takes in each older one that is at most this many times its size.
_SIZE_FACTOR = 4


class Work(NamedTuple):
    segments: list[str]
    # The locators that are damaged, or of whose segments half are gone.
    outdated: list[str]


def next_work(sealed: SealedSegments, *, only_new: bool = False) -> Work | None:
    """With `only_new` it takes just newly sealed segments, which are small and on this machine."""
    if only_new:
        names = [name for name in sealed.lookup.uncovered if not sealed.manifests[name].merges]
        return Work(names, []) if len(names) >= LEAST_SEGMENTS else None
    if Work not in sealed.derived:
        every, sound = sealed.locators.every, sealed.locators.sound
        outdated = [n for n in every if n not in sound or _is_half_gone(sound[n], sealed)]
        names = sealed.lookup.uncovered if len(sealed.lookup.uncovered) >= LEAST_SEGMENTS else []
        sealed.derived[Work] = Work(names, outdated) if names or outdated else None
    work: Work | None = sealed.derived[Work]
    return work


def write_locator(index: Index, sealed: SealedSegments, work: Work) -> None:
    """Does some or all of the work, unless another writer does. New shots do not wait for it."""
    parts, size = [], 0
    for manifest in map(sealed.manifests.__getitem__, work.segments):
        # Afresh, so that thousands of files do not stay mapped.
        parts.append(entries_of(manifest, open_segment(manifest, index.files).table))
        if (size := size + len(parts[-1])) >= MOST_KEYS:
            break
    replaced, present = [*work.outdated], np.fromiter(sealed.lookup.names_by_table, np.int64)
    for name, old in sorted(sealed.locators.sound.items(), key=lambda item: len(item[1].index)):
        if name not in replaced:
            if len(old.index) > min(_SIZE_FACTOR * size, MOST_KEYS - size):
                continue
            replaced.append(name)
        # Afresh, so that each block is checked now. Copied damage would get a new checksum.
        parts.append(Locator(MappedArrays(index.files, name)).entries(present))
        size += len(parts[-1])
    with closing(Drafts(index.files)) as drafts:
        new = [drafts.write(pack_locator(np.concatenate(parts)))] if size else []
        with index.edit() as edit:
            if edit.before.sealed.locators.every.keys() == sealed.locators.every.keys():
                drafts.give_to(edit)
                edit.put_locators(new, replaced)


def _is_half_gone(locator: Locator, sealed: SealedSegments) -> bool:
    return 2 * sum(map(sealed.lookup.names_by_table.__contains__, locator.tables)) <= len(
        locator.tables
    )
