"""Finds the shots that are airings of the same footage."""

from collections.abc import Sequence

import numpy as np

from shotsift.core.memory import memory_scope, reserve
from shotsift.index.likeness import SAME_SECONDS, looks_and_lengths
from shotsift.index.snapshot import Place, Snapshot
from shotsift.models.spec import REPEAT_COSINE

# A shot joins a group only this few places after its last member. So how far a search looks
# ahead changes no group, and pages neither skip nor repeat a shot.
REACH = 64


@memory_scope()
def group_repeats(places: Sequence[Place], snapshot: Snapshot, count: int) -> list[list[int]]:
    """Gives the positions of up to `count` groups. Each is led by the earliest shot that is left.

    A group is complete once `REACH` places follow its last one.
    """
    if not (places and snapshot.embedding_width):
        return [[position] for position in range(len(places))][:count]
    import faiss

    # The looks are held twice, in floats of four bytes.
    size = 2 * 4 * len(places) * snapshot.embedding_width
    reserve(size, f"grouping {len(places):,} shots", "ask for fewer hits")
    looks, lengths = looks_and_lengths(places, snapshot)
    index = faiss.IndexFlatIP(looks.shape[1])
    index.add(looks)
    free = np.ones(len(places), np.bool_)
    groups: list[list[int]] = []
    for leader in range(len(places)):
        if free[leader] and len(groups) < count:
            free[leader] = False
            alike = np.sort(index.range_search(looks[leader : leader + 1], REPEAT_COSINE)[2])
            alike = alike[free[alike] & (np.abs(lengths[alike] - lengths[leader]) < SAME_SECONDS)]
            is_too_far = np.diff(alike, prepend=leader) > REACH
            alike = alike[: is_too_far.argmax() if is_too_far.any() else None]
            free[alike] = False
            groups.append([leader, *alike.tolist()])
    return groups
