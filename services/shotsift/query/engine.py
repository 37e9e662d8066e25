"""Answers searches from an index. The gRPC service and the command line both call it."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Protocol

import numpy as np

from shotsift.concepts.vocabulary import Match, Vocabulary
from shotsift.core.arrays import Floats
from shotsift.core.errors import BadInputError
from shotsift.core.limits import DEFAULT_RESULTS, MAX_RESULTS
from shotsift.core.records import shown_place
from shotsift.index.snapshot import Snapshot
from shotsift.index.store import Index
from shotsift.query.columns import Column, concept_column, phrase_columns
from shotsift.query.filters import ShotFilter
from shotsift.query.fusion import fuse, is_weighted, keywords
from shotsift.query.language import Keyword, Query, parse, render
from shotsift.query.ranking import TopShots
from shotsift.query.weights import weight
from shotsift.v1.query_pb2 import Fusion, Hit, SearchRequest, SearchResponse, Weights


class PhraseEncoder(Protocol):
    def __call__(self, model: str, phrase: str, /) -> tuple[Floats, bool]:
        """The phrase's unit vector under `model`, and whether the model read all of it."""


class SearchEngine:
    """Safe to share between threads."""

    def __init__(self, index: Index, encode: PhraseEncoder) -> None:
        self._index = index
        self._encode = encode
        self._vocabulary = Vocabulary({})

    def search(
        self, request: SearchRequest, check_time: Callable[[], None] = lambda: None
    ) -> SearchResponse:
        """`check_time` is called between pieces of work, and may raise to end the search."""
        if request.limit > MAX_RESULTS:
            raise BadInputError(f"{request.limit:,} results is past the limit of {MAX_RESULTS:,}")
        if request.fusion not in Fusion.values():
            raise BadInputError(f"there is no fusion numbered {request.fusion}")
        if request.weights not in Weights.values():
            raise BadInputError(f"there are no weights numbered {request.weights}")
        return self._index.read(lambda snapshot: self._search(request, snapshot, check_time))

    def _search(
        self, request: SearchRequest, snapshot: Snapshot, check_time: Callable[[], None]
    ) -> SearchResponse:
        query, matches = self._select_concepts(request.query, snapshot)
        shot_filter = ShotFilter(request, snapshot)
        response = SearchResponse(interpretation=render(query.root))
        if not snapshot.segments:
            response.notes.append("the index is empty")
            return response

        columns = self._columns(matches, snapshot, response, check_time)
        weighted = is_weighted(query.root, request.fusion)
        weights = {}
        for keyword, negated in keywords(query.root):
            match, mean = matches[keyword], columns[keyword].mean
            concept, bank = (match.name, match.bank_name) if match else (keyword.text, "")
            weights[keyword] = weight(request.weights, concept, mean, negated) if weighted else 1.0
            response.terms.add(
                keyword=keyword.text,
                concept=concept,
                bank=bank,
                weight=weights[keyword],
                negated=negated,
            )

        top = TopShots(request.limit or DEFAULT_RESULTS)
        for number, segment in enumerate(snapshot.segments):
            check_time()
            allowed = shot_filter.allowed(segment.table)
            if allowed.any():
                scores = {keyword: column.read(segment) for keyword, column in columns.items()}
                fused = fuse(query.root, scores, weights, request.fusion)
                top.offer(number, fused, allowed)
                response.shots_searched += int(np.count_nonzero(allowed))
                response.shots_covered += int(np.count_nonzero(allowed & ~np.isnan(fused)))

        response.hits.extend(_hits(top.best(), list(columns.values()), snapshot, request.folders))
        response.notes.extend(shot_filter.notes())
        if query.is_sentence and {"and", "or", "not"} & set(request.query.lower().split()):
            response.notes.append(
                'read as one sentence; to use and, or and not, quote each phrase: "red car" and dog'
            )
        for name in re.findall(r'(?<!["\w])\w+ and \w+(?!["\w])', request.query, re.IGNORECASE):
            if not query.is_sentence and self._vocabulary.find(
                name, dict.fromkeys(snapshot.ranges, 1)
            ):
                response.notes.append(f'read as two keywords; quote "{name}" for the one concept')
        if unknown := response.shots_searched - response.shots_covered:
            response.notes.append(
                f"{unknown:,} of {response.shots_searched:,} shots were left out, as they have no "
                "score for some keyword; index their files again to add it"
            )
        return response

    def _select_concepts(
        self, text: str, snapshot: Snapshot
    ) -> tuple[Query, dict[Keyword, Match | None]]:
        vocabulary = self._vocabulary
        if vocabulary.banks is not snapshot.banks:
            vocabulary = self._vocabulary = Vocabulary(snapshot.banks)
        shots = {bank: scored.shots for bank, scored in snapshot.ranges.items()}
        query = parse(text, lambda name: vocabulary.find(name, shots) is not None)
        return query, {k: vocabulary.find(k.text, shots) for k, _ in keywords(query.root)}

    def _columns(
        self,
        matches: Mapping[Keyword, Match | None],
        snapshot: Snapshot,
        response: SearchResponse,
        check_time: Callable[[], None],
    ) -> dict[Keyword, Column]:
        vectors = {}
        for phrase in dict.fromkeys(k.text for k, match in matches.items() if match is None):
            check_time()
            vectors[phrase], whole = self._encode(snapshot.model, phrase)
            if not whole:
                response.notes.append(f"the model reads only the start of {phrase[:40]!r}...")
        by_phrase = {}
        if vectors:
            found = phrase_columns(snapshot.segments, np.stack([*vectors.values()]), check_time)
            by_phrase = dict(zip(vectors, found, strict=True))
        return {
            keyword: concept_column(snapshot, match.positions) if match else by_phrase[keyword.text]
            for keyword, match in matches.items()
        }


def _hits(
    best: Sequence[tuple[float, int, int]],
    columns: Sequence[Column],
    snapshot: Snapshot,
    folders: Sequence[bytes],
) -> list[Hit]:
    hits = [Hit(score=score) for score, _, _ in best]
    by_segment = defaultdict(list)
    for hit, (_, number, row) in zip(hits, best, strict=True):
        by_segment[number].append((hit, row))
    path_of = cache(lambda source_id: shown_place(snapshot.sources[source_id], folders))
    for number, places in by_segment.items():
        segment = snapshot.segments[number]
        term_scores = np.stack([column.read(segment) for column in columns], axis=1)
        for hit, row in places:
            shot = segment.table.shot(row)
            source = snapshot.sources[shot.source_id]
            hit.shot_id, hit.source_id, hit.shot_number = shot.shot_id, shot.source_id, shot.number
            hit.source, hit.channel = path_of(shot.source_id), source.channel
            hit.start_seconds, hit.end_seconds = shot.start_seconds, shot.end_seconds
            hit.captions.extend(shot.captions)
            hit.term_scores.extend(term_scores[row].tolist())
            if source.HasField("aired_at"):
                start = round(shot.start_seconds * 1e6)
                hit.aired_at.FromMicroseconds(source.aired_at.ToMicroseconds() + start)
    return hits
