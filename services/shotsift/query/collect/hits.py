"""Describes shots as hits."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from google.protobuf.timestamp_pb2 import Timestamp

from shotsift.core.arrays import Doubles, Rows
from shotsift.core.memory import memory_scope, reserve
from shotsift.core.records import shown_place
from shotsift.index.fetching import fetch_shots
from shotsift.index.joined import part_with, parts_of
from shotsift.index.mapping import is_cold
from shotsift.index.snapshot import Place
from shotsift.index.titles import titles_at
from shotsift.index.view import IndexView
from shotsift.query.collect import wire
from shotsift.query.collect.quoting import add_quotes
from shotsift.query.execute.scored import ScoredShots
from shotsift.query.execute.scorer import Scorer
from shotsift.query.parse.language import Keyword, keywords, steps_of
from shotsift.v1.query_pb2 import Hit, SearchResponse
from shotsift.v1.records_pb2 import Source

_HIT, _TIME = Hit.DESCRIPTOR.fields_by_name, Timestamp.DESCRIPTOR.fields_by_name
_HITS = SearchResponse.DESCRIPTOR.fields_by_name["hits"]
_UNDATED = -(2**62)
# A hit is joined, parsed, copied and sent, and short captions swell when they are parsed.
_COPIES = 6
_KNOWN_SOURCES = 20_000
# A search reserves room for hits of this size before it looks for them.
_USUAL_BYTES = 256

# A source, its part of a hit, and its air time in microseconds.
_Facts = tuple[Source, bytes, int]


def describe(
    places: Sequence[Place], snapshot: IndexView, folders: Sequence[bytes] = ()
) -> list[Hit]:
    """Gives these shots as hits that have no scores."""
    return list(SearchResponse.FromString(_encode_hits(places, [], snapshot, folders)).hits)


def add_hits(
    response: SearchResponse, shots: ScoredShots, confidence: Doubles, scorer: Scorer
) -> None:
    """Appends the shots to the response as hits. They must have their raw scores."""
    if not len(confidence):
        return
    snapshot, folders = scorer.snapshot, scorer.request.folders
    firsts, *later = map(snapshot.places, shots.places.swapaxes(0, 1))
    scores = [
        *wire.doubles(_HIT["score"], shots.scores),
        *wire.doubles(_HIT["confidence"], confidence),
        *wire.doubles(_HIT["term_scores"], np.array([*scorer.scaled(shots.raw).values()]).T),
    ]
    response.MergeFromString(_encode_hits(firsts, scores, snapshot, folders))
    first_step, *steps = steps_of(scorer.root)
    add_quotes(response.hits, firsts, scorer.matcher, first_step)
    for places, step in zip(later, steps, strict=True):
        add_quotes(described := describe(places, snapshot, folders), places, scorer.matcher, step)
        for hit, following in zip(response.hits, described, strict=True):
            hit.following.append(following)


def with_raw(shots: ScoredShots, scorer: Scorer) -> ScoredShots:
    """Reads a sequence's raw scores, each step's from its own shot."""
    if shots.raw:
        return shots
    raw: dict[Keyword, Doubles] = {}
    for step, places in zip(steps_of(scorer.root), shots.places.swapaxes(0, 1), strict=True):
        parts = [*scorer.snapshot.split(places)]
        order = np.argsort(np.concatenate([positions for _, positions, _ in parts]))
        with memory_scope():
            found = scorer.read_all([(segment, rows) for segment, _, rows in parts], step)
        raw |= {keyword: scores[order] for keyword, scores in found.items()}
    return replace(shots, raw=raw)


def confidence_of(shots: ScoredShots, scorer: Scorer) -> Doubles:
    """Gives each shot's confidence. They must have their raw scores."""
    plan, segments = scorer.matcher.plan, scorer.snapshot.segments
    confidences: dict[Keyword, Doubles] = {}
    for step, places in zip(steps_of(scorer.root), shots.places.swapaxes(0, 1), strict=True):
        counts = [segments[number].frame_counts[row] for number, row in places.tolist()]
        raw = {keyword: shots.raw[keyword] for keyword, _ in keywords(step)}
        confidences |= plan.confidences(raw, np.array(counts, np.uint8))
    return plan.combine(confidences)


def _encode_hits(
    places: Sequence[Place], scores: wire.Columns, snapshot: IndexView, folders: Sequence[bytes]
) -> bytes:
    """Gives a serialized SearchResponse that has only these hits."""
    if not places:
        return b""
    if is_cold():
        fetch_shots(places)
    facts: list[Any] = []
    for segment, row in places:
        facts += segment.table.facts(row)
    ids, source_ids, numbers = facts[::5], facts[1::5], np.fromiter(facts[2::5], np.int64)
    starts, ends = (np.fromiter(facts[at::5], np.float64) for at in (3, 4))
    texts = [segment.captions_at(row) for segment, row in places]
    extracted = [segment.extracted_at(row) for segment, row in places]
    sources, of_sources, origins = zip(*_facts_of(source_ids, snapshot, folders), strict=True)
    aired = np.array(origins)
    seconds, micros = divmod(np.rint(starts * 1e6).astype(np.int64) + aired, 10**6)
    moments = [
        *wire.integers(_TIME["seconds"], seconds),
        *wire.integers(_TIME["nanos"], micros * 1000),
    ]
    dates = wire.as_list(wire.nested(_HIT["aired_at"], moments))
    for at in np.flatnonzero(aired == _UNDATED).tolist():
        dates[at] = b""
    parts: list[Sequence[bytes]] = [ids, texts, of_sources, dates]
    if snapshot.guide_file.name:
        parts.append(_titles(snapshot, sources, aired, (starts + ends) / 2))
    if any(extracted):
        counts = np.fromiter(map(len, extracted), np.int64, len(places))
        parts += wire.as_list(wire.nested(_HIT["extracted"], [], counts)), extracted
    sizes = np.array([np.fromiter(map(len, part), np.int64, len(places)) for part in parts])
    fields = [
        *scores,
        *wire.integers(_HIT["shot_number"], numbers),
        *wire.doubles(_HIT["start_seconds"], starts),
        *wire.doubles(_HIT["end_seconds"], ends),
        *wire.nested(_HIT["shot_id"], [], sizes[0]),  # Last, as the id follows.
    ]
    lengths = sizes.sum(axis=0)
    beyond = max(0, int(lengths.sum()) - len(places) * _USUAL_BYTES)
    reserve(_COPIES * beyond, "the hits' captions", "ask for fewer hits")
    heads = wire.as_list(wire.nested(_HITS, fields, lengths))
    pieces = heads * (1 + len(parts))
    for at, part in enumerate([heads, *parts]):
        pieces[at :: 1 + len(parts)] = part
    return b"".join(pieces)


def _titles(
    snapshot: IndexView, sources: Sequence[Source], aired_micros: Rows, middles: Doubles
) -> list[bytes]:
    """Gives each shot's title as its part of a hit."""
    by_channel, parts = defaultdict(list), [b""] * len(sources)
    for at in np.flatnonzero(aired_micros != _UNDATED).tolist():
        by_channel[sources[at].channel].append(at)
    moments = aired_micros / 1e6 + middles
    for channel, some in by_channel.items():
        for at, title in zip(some, titles_at(snapshot, channel, moments[some]), strict=True):
            parts[at] = Hit(title=title).SerializeToString()
    return parts


def _facts_of(
    source_ids: Sequence[str], snapshot: IndexView, folders: Sequence[bytes]
) -> list[_Facts]:
    if len(parts := parts_of(snapshot)) > 1:
        own = {i: _facts_of([i], part_with(i, snapshot), folders)[0] for i in set(source_ids)}
        return [own[source_id] for source_id in source_ids]
    sources = parts[0].sources
    # It holds only settled sources, and goes when one of those changes.
    known: dict[str, _Facts] = sources.settled.derived.setdefault(_facts_of, {})
    if len(known) > _KNOWN_SOURCES:
        known.clear()

    def look_up(source_id: str) -> _Facts:
        is_settled = source_id not in sources.recent
        if is_settled and (facts := known.get(source_id)):
            return facts
        source = sources[source_id]
        part = Hit(source_id=source_id, source=shown_place(source, folders), channel=source.channel)
        aired = source.aired_at.ToMicroseconds() if source.HasField("aired_at") else _UNDATED
        facts = source, part.SerializeToString(), aired
        # Which of several copies is shown depends on the request, and on the disks.
        if is_settled and len(source.locations) < 2:
            known[source_id] = facts
        return facts

    found = {source_id: look_up(source_id) for source_id in set(source_ids)}
    return [*map(found.__getitem__, source_ids)]
