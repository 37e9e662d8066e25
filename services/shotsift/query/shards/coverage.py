"""Measures what each shard could not search, and says so for all of them together."""

from collections.abc import Iterator, Sequence

from shotsift.query.execute.matcher import Matcher
from shotsift.query.plan.plan import Plan
from shotsift.v1.shards_pb2 import Coverage, Overview


def measure_coverage(matcher: Matcher, unknown: int, coverage: Coverage) -> None:
    terms = matcher.plan.terms
    coverage.unknown = coverage.unscored = unknown
    if exact := [keyword for keyword, term in terms.items() if term.is_exact]:
        for keyword in exact:
            coverage.unsearched.add(amounts=matcher.readers[keyword].unsearched())
        others, allowed = terms.keys() - exact, matcher.shard.allowed
        coverage.unscored = matcher.count_unknown(allowed, others) if unknown and others else 0


def coverage_notes(
    plan: Plan, shards: Sequence[Coverage], shots: int, overview: Overview
) -> Iterator[str]:
    """`shots` is how many pass the filters."""
    notes: list[str] = []
    for at, term in enumerate(term for term in plan.terms.values() if term.is_exact):
        amounts = zip(*(shard.unsearched[at].amounts for shard in shards), strict=True)
        notes += term.notes([*map(sum, amounts)], shots)
    yield from dict.fromkeys(notes)
    if unscored := sum(shard.unscored for shard in shards):
        remedy = "shotsift banks apply NAME adds it"
        if overview.is_damaged:
            remedy = "run shotsift verify --repair"
        elif overview.is_salvaged:
            remedy = "index the files again that shotsift status shows as partly indexed"
        yield (
            f"{unscored:,} of {shots:,} shots were left out, as they have no score for "
            f"some keyword; {remedy}"
        )
