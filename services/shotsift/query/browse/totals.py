"""Sums up a channel's whole past once, and from then on takes in only its latest sources."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, Self, TypeVar

import numpy as np

from shotsift.core.arrays import Rows
from shotsift.index.source_facts import FAR, Facts
from shotsift.index.source_list import SourceList
from shotsift.query.browse.channels import Channel

# A feed changes its last source, and closes the one before.
_CHANGING_SOURCES = 2


class Total(Hashable, Protocol):
    def extended(self, sources: SourceList) -> Self | None:
        """Takes in sources that start later. One that is not empty may refuse, with None."""


T = TypeVar("T", bound=Total)


@dataclass(frozen=True)
class AirTotal:
    """Times are in microseconds. One that two sources have counts once."""

    micros: int = 0
    start: int = FAR
    end: int = -FAR

    def extended(self, sources: SourceList) -> "AirTotal":
        starts, ends = times_of(sources.facts)
        reached = np.maximum.accumulate(np.append(self.end, ends))
        new = (ends - np.maximum(starts, reached[:-1])).clip(min=0).sum()
        return AirTotal(
            self.micros + int(new), int(starts.min(initial=self.start)), int(reached[-1])
        )


class _Known(NamedTuple):
    # That of the sources that start before `cut`.
    past: Any
    cut: int = -FAR
    # The digest of those and of the undated ones.
    past_digest: int | None = None
    # That of all the sources, and their digest.
    whole: Any = None
    digest: int | None = None


# Digests say whether an entry still holds, so it outlasts snapshots and seals.
_known: dict[tuple[str, str, Hashable], _Known] = {}


def total_of(channel: Channel, empty: T) -> T:
    """Gives what `empty` becomes with all of the channel's dated sources."""
    key, digest = (channel.snapshot.meta.get("id", ""), channel.name, empty), channel.summary.digest
    if (known := _known.get(key)) is None or known.digest != digest:
        known = _known[key] = (
            (known and _advanced(known, channel))
            or _advanced(_Known(empty), channel)
            or _Known(empty, whole=empty.extended(channel.starting()), digest=digest)
        )
    whole: T = known.whole
    return whole


def times_of(facts: Facts) -> tuple[Rows, Rows]:
    """Gives when dated sources start and end, in microseconds since 1970."""
    return facts["start"], facts["start"] + np.rint(facts["seconds"] * 1e6).astype(np.int64)


def _advanced(known: _Known, channel: Channel) -> _Known | None:
    past, cut, digest = known.past, known.cut, channel.summary.digest
    later = channel.starting(cut)
    if known.past_digest not in (None, digest ^ _digest(later)):
        return None
    if len(starts := later.facts["start"]) > _CHANGING_SOURCES:
        count = int(starts.searchsorted(cut := int(starts[-_CHANGING_SOURCES])))
        past, later = past.extended(later[:count]), later[count:]
    whole = past and past.extended(later)
    return _Known(past, cut, digest ^ _digest(later), whole, digest) if whole else None


def _digest(sources: SourceList) -> int:
    return int(np.bitwise_xor.reduce(sources.facts["digest"]))
