"""Finds a phrase across a seam, where a track goes on in another file or the next live source."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import count, islice
from operator import attrgetter

from shotsift.core.deadline import check_time
from shotsift.core.records import aired_until_micros
from shotsift.index.segment import Segment
from shotsift.index.snapshot import Place, Snapshot
from shotsift.index.word_index import Edge
from shotsift.index.words import FRAGMENT, Token, tokens_of
from shotsift.v1.records_pb2 import Caption, Source
from shotsift.v1.storage_pb2 import Text

_JOIN_MICROS = 10**6
_AIRED = attrgetter("aired_at.seconds", "aired_at.nanos")
# A phrase is followed for this long on each side.
_REACH_SECONDS = 120

# A shot, its captions, and the seconds that bring their times onto another source's clock.
_Shot = tuple[Place, Sequence[Caption], float]


def rows_across(
    snapshot: Snapshot, segment: Segment, layer: str, edge: Edge, words: Sequence[str]
) -> list[int]:
    """Gives the segment's rows that have some of the words, where they run over the edge."""
    step, word_row, edge_row = edge
    if segment.table.kept is not None and not segment.table.kept[edge_row]:
        return []
    if not _neighbour(snapshot, (segment, edge_row), step):
        return []
    check_time()
    before, after = (_walk(snapshot, (segment, word_row), layer, way) for way in (-1, 1))
    shots, centre, rows = [next(before)], 0, list[int]()
    next(after)
    tracks = {caption.track for caption in shots[0][1]}
    # The window grows until every run of the words that touches its centre lies well inside it.
    while tracks:
        earlier, later = [*islice(before, len(shots))], [*islice(after, len(shots))]
        shots, centre = [*reversed(earlier), *shots, *later], centre + len(earlier)
        for track in [*tracks]:
            tokens = tokens_of(
                (at, [caption for caption in captions if caption.track == track], shift)
                for at, (_, captions, shift) in enumerate(shots)
            )
            matched, open_ends = _align(tokens, words, centre, len(shots) - 1)
            if not ((earlier and -1 in open_ends) or (later and 1 in open_ends)):
                tracks.remove(track)
                rows += (row for own, row in (shots[at][0] for at in matched) if own is segment)
    return rows


def _align(
    tokens: Sequence[Token], words: Sequence[str], centre: int, last: int
) -> tuple[set[int], set[int]]:
    """Lays the words over the centre shot's tokens in every way that contradicts no token.

    Gives the shots of the matches, and the ends of the window, -1 or 1, that more may depend on.
    """
    matched, open_ends = set[int](), set[int]()
    tokens = [token for token in tokens if token[1] != FRAGMENT]
    shots_of = {token[:2]: token[2:] for token in tokens}
    starts = {
        position - at
        for word, position, first, final in tokens
        if word in words and first <= centre <= final
        for at, wanted in enumerate(words)
        if wanted == word
    }
    for start in starts:
        found = [shots_of.get(key) for key in zip(words, count(start))]
        # The window's last word may be half typed, so it contradicts nothing.
        if all(found[max(tokens[0][1] - start, 0) : tokens[-1][1] - start]):
            shots = {at for some in found if some for at in range(some[0], some[1] + 1)}
            matched |= shots if all(found) else set()
            open_ends |= {-1} if 0 in shots or not found[0] else set()
            open_ends |= {1} if last in shots or not found[-1] else set()
    return matched, open_ends


def _walk(snapshot: Snapshot, place: Place, layer: str, step: int) -> Iterator[_Shot]:
    """Yields this shot and those that follow in that direction, while their text is known."""
    origin, shift = place[0].table.facts(place[1])[3], 0.0
    while (text := place[0].message(layer, place[1])) is not None:
        yield place, Text.FromString(text).captions, shift
        if abs(place[0].table.facts(place[1])[3] + shift - origin) > _REACH_SECONDS:
            return
        if not (found := _neighbour(snapshot, place, step)):
            return
        place, shift = found[0], shift + found[1]


def _neighbour(snapshot: Snapshot, place: Place, step: int) -> tuple[Place, float] | None:
    """Gives the shot before or after this one, and the offset of its source's clock."""
    segment, row = place
    _, source_id, number, _, _ = segment.table.facts(row)
    is_own = row + step in segment.table.rows_by_source[source_id]
    if is_own and segment.table.facts(row + step)[2] == number + step:
        return (segment, row + step), 0
    if found := snapshot.locate((source_id, number + step)):
        return found, 0
    source = snapshot.sources[source_id]
    if not source.address or number != _end_number(snapshot, source_id, step):
        return None
    # A live channel starts a new source every hour.
    others = snapshot.live_sources[source.channel]
    at = bisect_left(others, _AIRED(source), key=_AIRED) + step
    if not 0 <= at < len(others):
        return None
    earlier, later = (source, others[at])[::step]
    found = snapshot.locate(
        (others[at].source_id, _end_number(snapshot, others[at].source_id, -step))
    )
    if not found or abs(aired_until_micros(earlier) - _aired_micros(later)) >= _JOIN_MICROS:
        return None
    return found, (_aired_micros(others[at]) - _aired_micros(source)) / 1e6


def _end_number(snapshot: Snapshot, source_id: str, step: int) -> int:
    return snapshot.shots_by_source[source_id] if step > 0 else 1


def _aired_micros(source: Source) -> int:
    return source.aired_at.ToMicroseconds()
