"""Describes shots as hits."""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from shotsift.core.records import shown_place
from shotsift.index.snapshot import Place, Snapshot, by_segment
from shotsift.query.scoring import Raw, Scoring
from shotsift.v1.query_pb2 import Hit
from shotsift.v1.records_pb2 import Source


def describe(
    places: Sequence[Place],
    snapshot: Snapshot,
    folders: Sequence[bytes] = (),
    new_hit: Callable[[], Hit] = Hit,
) -> list[Hit]:
    """Without scores. Making them where they are to stay saves copying them."""

    known: dict[str, tuple[Source, bytes, int | None]] = snapshot.sealed.derived.setdefault(
        describe, {}
    )

    place_of = cache(lambda source_id: shown_place(snapshot.sources[source_id], folders))

    def facts(source_id: str) -> tuple[Source, bytes, int | None]:
        source, old = snapshot.sources[source_id], known.get(source_id)
        if not old or old[0] is not source:
            part = Hit(source_id=source_id, source=place_of(source_id), channel=source.channel)
            aired = source.aired_at.ToMicroseconds() if source.HasField("aired_at") else None
            old = source, part.SerializeToString(), aired
            # Which of several copies is shown depends on the request, and on the disks.
            if len(source.locations) < 2:
                known[source_id] = old
        return old

    hits = [new_hit() for _ in places]
    for segment, positions, rows in by_segment(places):
        table = segment.table
        for position, stored, (_, of_source, aired), start in zip(
            positions,
            table.strings("hits", rows),
            map(facts, table.source_ids(rows)),
            table.starts[rows].tolist(),
            strict=True,
        ):
            hits[position].MergeFromString(stored + of_source)
            if aired is not None:
                moment, (seconds, micros) = (
                    hits[position].aired_at,
                    divmod(aired + round(start * 1e6), 10**6),
                )
                moment.seconds, moment.nanos = seconds, micros * 1000
    return hits


def raw_at(places: Sequence[Place], scoring: Scoring) -> Raw:
    raw = {keyword: np.empty(len(places)) for keyword in scoring.columns}
    for segment, positions, rows in by_segment(places):
        for keyword, scores in scoring.read(segment, rows).items():
            raw[keyword][positions] = scores
    return raw


def add_scores(hits: Sequence[Hit], raw: Raw, scoring: Scoring) -> None:
    scaled = scoring.scaled(raw)
    for hit, score, confidence, term_scores in zip(
        hits,
        scoring.fused(scaled).tolist(),
        scoring.plan.confidence(raw).tolist(),
        np.stack([*scaled.values()], axis=1).tolist(),
        strict=True,
    ):
        hit.score, hit.confidence = score, confidence
        hit.term_scores.extend(term_scores)
