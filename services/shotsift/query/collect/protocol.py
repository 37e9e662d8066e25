"""What the executor needs of any kind of collector."""

from collections.abc import Sequence
from typing import Protocol, TypeVar

from shotsift.index.segment import Segment
from shotsift.query.terms.protocol import Shard

# A `Matcher`, or a `Scorer` if the collector needs scores.
S_contra = TypeVar("S_contra", contravariant=True)
S = TypeVar("S")
P = TypeVar("P")


class Collector(Protocol[S_contra, P]):
    """However the segments are shared out, their merged results are the same."""

    def collect(self, source: S_contra, segments: Sequence[Segment]) -> P:
        """Gives the partial result for the shots of these segments that pass the filters."""

    def merge(self, partials: Sequence[P]) -> P:
        """Makes one result of several."""


def execute(collector: Collector[S, P], source: S, shard: Shard) -> P:
    """Runs any collector over one shard."""
    return collector.merge([collector.collect(source, [*shard.allowed])])
