"""Describes shots as hits."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np

from shotsift.core.arrays import Rows
from shotsift.core.records import shown_place
from shotsift.index.segment import Segment
from shotsift.index.snapshot import Place, Snapshot
from shotsift.query.scoring import Raw, Scoring
from shotsift.v1.query_pb2 import Hit
from shotsift.v1.records_pb2 import Shot


def by_segment(places: Sequence[Place]) -> Iterator[tuple[Segment, list[int], Rows]]:
    """Each segment, with its places' positions in the sequence, and their rows."""
    positions = defaultdict(list)
    for position, (segment, _) in enumerate(places):
        positions[segment].append(position)
    for segment, some in positions.items():
        yield segment, some, np.array([places[position][1] for position in some], np.int64)


def describe(
    places: Sequence[Place], snapshot: Snapshot, folders: Sequence[bytes] = ()
) -> list[Hit]:
    """Without scores."""

    @cache
    def facts(source_id: str) -> tuple[str, str, int | None]:
        source = snapshot.sources[source_id]
        aired = source.aired_at.ToMicroseconds() if source.HasField("aired_at") else None
        return shown_place(source, folders), source.channel, aired

    hits: dict[int, Hit] = {}
    for segment, positions, rows in by_segment(places):
        table = segment.table
        for position, shot_id, source_id, number, start, end, captions in zip(
            positions,
            table.strings("ids", rows),
            table.source_ids(rows),
            table.numbers[rows].tolist(),
            table.starts[rows].tolist(),
            table.ends[rows].tolist(),
            table.strings("captions", rows),
            strict=True,
        ):
            place, channel, aired = facts(source_id)
            hit = hits[position] = Hit(
                shot_id=shot_id.decode(),
                source_id=source_id,
                shot_number=number,
                source=place,
                channel=channel,
                start_seconds=start,
                end_seconds=end,
            )
            if captions:
                hit.captions.extend(Shot.FromString(captions).captions)
            if aired is not None:
                seconds, micros = divmod(aired + round(start * 1e6), 10**6)
                hit.aired_at.seconds, hit.aired_at.nanos = seconds, micros * 1000
    return [hits[position] for position in range(len(places))]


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
