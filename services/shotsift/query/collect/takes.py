"""Finds the shots that are parts of one long shot, which the segmenter has split."""

from itertools import islice

import numpy as np

from shotsift.core.deadline import check_time
from shotsift.index.likeness import looks_and_lengths
from shotsift.index.snapshot import Place, Snapshot
from shotsift.query.terms.neighbours import walk

# The index does not record which boundaries are cuts. Across a split, a scene stays this alike.
_SAME_SCENE_COSINE = 0.9
# An hour, at 30 s a part. Past that it is a fixed camera, and a walk could go back for months.
_MOST_PARTS = 120


class Takes:
    """A take is a run of neighbouring shots that each look like the one before."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        # Each shot that is settled, with its take's first shot and how many parts come before it.
        self._known: dict[Place, tuple[Place, int]] = {}

    def first_of(self, place: Place) -> Place | None:
        """Gives the first shot of this one's take, or None if that is too far back."""
        if place not in self._known:
            check_time()
            self._walk_back(place)
        first, parts = self._known.get(place, (None, _MOST_PARTS))
        return first if parts < _MOST_PARTS else None

    def _walk_back(self, place: Place) -> None:
        chain, earlier = [place], (shot for shot, *_ in walk(self._snapshot, place, -1))
        while len(chain) <= _MOST_PARTS:
            more = [*islice(earlier, len(chain))]
            looks = looks_and_lengths([chain[-1], *more], self._snapshot)[0]
            goes_on = (looks[1:] * looks[:-1]).sum(axis=1) > _SAME_SCENE_COSINE
            joined = int(np.append(goes_on, False).argmin())
            is_whole = joined < len(chain)
            chain += more[:joined]
            if is_whole or chain[-1] in self._known:
                first, before = self._known.get(chain[-1], (chain[-1], 0))
                self._known |= {p: (first, at) for at, p in enumerate(reversed(chain), before)}
                return
        # Only this shot is sure to be that far from the start.
        self._known[place] = place, _MOST_PARTS
