"""What the executor needs of any kind of term.

A `Term` says what to look for, and holds nothing of the index. Bound to a `Shard`, it gives a
`TermReader`, which reads raw scores. A raw score that is unknown is NaN.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Protocol, TypeVar

import numpy as np

from shotsift.core.arrays import Bytes, Doubles, Rows
from shotsift.index.layers import Places, Test, normalize
from shotsift.index.masks import Mask, Masks, count_chosen
from shotsift.index.segment import Segment
from shotsift.index.snapshot import Place, Snapshot
from shotsift.query.terms.quotes import Sentence
from shotsift.v1.query_pb2 import PageCursor
from shotsift.v1.records_pb2 import Calibration, TextKind

T = TypeVar("T")
# Readers keep here what they share while they read the same rows.
Memo = dict[object, Any]

# Only an exact term is ever certain.
_SUREST_LOGIT = 20


@dataclass(frozen=True)
class Statistics:
    """The range and the sum of a term's raw scores. Those of separate shots merge with `|`."""

    minimum: float = math.inf
    maximum: float = -math.inf
    total: float = 0
    shots: int = 0

    @classmethod
    def of(cls, raw: Doubles) -> "Statistics":
        known = raw[~np.isnan(raw)]
        return cls(known.min(), known.max(), known.sum(), len(known)) if len(known) else cls()

    @classmethod
    def of_message(cls, message: PageCursor.Statistics) -> "Statistics":
        return cls(message.minimum, message.maximum, message.total, message.shots)

    def __or__(self, other: "Statistics") -> "Statistics":
        return Statistics(
            min(self.minimum, other.minimum),
            max(self.maximum, other.maximum),
            self.total + other.total,
            self.shots + other.shots,
        )

    def standing_for(self, shots: int) -> "Statistics":
        """Scales a sample up, so that each shard counts by its size in the mean of all."""
        return (
            replace(self, total=self.total * shots / self.shots, shots=shots)
            if self.shots
            else self
        )

    def halved(self) -> "Statistics":
        """Gives those by which the best score is scaled to 0.5."""
        return replace(self, maximum=2 * self.maximum - self.minimum)

    def scaled(self, raw: Doubles) -> Doubles:
        return normalize(raw, self.minimum, self.maximum)

    def scaled_mean(self) -> float:
        return self.scaled(np.array(self.total / max(self.shots, 1))).item()


class Shard:
    """The shots of a snapshot that one request may read."""

    def __init__(self, snapshot: Snapshot, allowed: Masks) -> None:
        self.snapshot = snapshot
        self.allowed = allowed
        self._shared: dict[Hashable, Any] = {}

    @cached_property
    def shots(self) -> int:
        allowed, snapshot = self.allowed, self.snapshot
        # The counts first, as `every_shot` opens every segment.
        is_whole = len(allowed) == len(snapshot.segments) and allowed is snapshot.every_shot
        return snapshot.shots if is_whole else count_chosen(allowed)

    def shared(self, key: Hashable, make: Callable[["Shard"], T]) -> T:
        """Gives what `make` made at the first call with this key."""
        if key not in self._shared:
            self._shared[key] = make(self)
        found: T = self._shared[key]
        return found


class Candidates(Protocol):
    """Estimates which shots score best for one term, without reading them all."""

    @property
    def segments(self) -> Collection[Segment]:
        """The segments that it has estimates for."""

    def best(self, allowed: Masks, shots: int) -> Mapping[Segment, Rows]:
        """Gives the rows of roughly that many of the likeliest shots."""


class TermReader(ABC):
    """Reads one term's raw scores from one shard. Only the first two methods are required."""

    # The term's column in each bank version that holds it, for the compiled loop.
    columns: Mapping[str, int] = {}
    # Whether every shot is sure to have a score, so that `known` need not be asked.
    is_complete = False
    # Whether `where` answers exactly, and much faster than `read`.
    is_cheap: ClassVar[bool] = False

    @abstractmethod
    def statistics(self) -> Statistics:
        """Gives those by which scores are scaled and weighted."""

    @abstractmethod
    def read(self, segment: Segment, rows: Places, memo: Memo) -> Doubles:
        """Gives the scores of rows that the shard allows."""

    def known(self, segment: Segment) -> Mask:
        """Gives the shots that have a score."""
        return None

    def where(self, segment: Segment, test: Test) -> Mask:
        """Gives the shots whose score may pass the test."""
        return None

    def where_with(self, gains: Doubles, segment: Segment, test: Test) -> Mask:
        """Does as `where`, on scores to which their term's `gains` are added."""
        return None

    def candidates(self) -> Candidates | None:
        return None

    def unsearched(self) -> Sequence[float]:
        """Measures what an exact term could not search, in amounts that add up over shards."""
        return ()

    def sentences(self, places: Sequence[Place]) -> Mapping[Place, Sequence[Sentence]]:
        """Gives the text in which an exact term was found for each of these shots."""
        return {}


class Term(ABC):
    """Terms that are equal share a reader."""

    # An exact term scores 0 or about 1. It takes no weight, and can rule a shot out of any search.
    is_exact: ClassVar[bool] = False
    # What confidence adds to a shot's raw score, by its number of frames. The last is for any more.
    gains: Doubles | None = None
    # The kinds of text that it reads.
    kinds: tuple[TextKind.ValueType, ...] = ()
    # Text within so many seconds of a shot counts as the shot's own.
    reach_seconds: float = 0
    # Text within so many can change the shot's score, as a phrase may run on.
    context_seconds: float = 0

    @abstractmethod
    def reader(self, shard: Shard) -> TermReader: ...

    @abstractmethod
    def confidence(self, raw: Doubles) -> Doubles:
        """Gives values from 0 to 1 that rise with the score and depend on no other shot."""

    def notes(self, unsearched: Sequence[float], shots: int) -> Iterable[str]:
        """Puts its readers' `unsearched` into words. `shots` is how many pass the filters."""
        return ()

    def confidence_in(self, raw: Doubles, frame_counts: Bytes) -> Doubles:
        """Gives the confidence in shots of so many frames."""
        gains = self.gains
        return self.confidence(
            raw if gains is None else raw + gains.take(frame_counts, mode="clip")
        )


def calibrated(raw: Doubles, calibration: Calibration) -> Doubles:
    logits = (raw - calibration.midpoint) / calibration.spread
    confidence: Doubles = 1 / (1 + np.exp(-logits.clip(-_SUREST_LOGIT, _SUREST_LOGIT)))
    return confidence
