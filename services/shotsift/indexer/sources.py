"""Keeps track of where each source is, as files move and change.

News about a source can come in any order and more than once, so the latest `seen_micros` wins.
"""

from collections.abc import Iterable, Sequence

from shotsift.core.airings import id_suffix, shared_id
from shotsift.core.records import is_from_text_extractor, locations_under, present_locations
from shotsift.index.snapshot import Snapshot
from shotsift.index.store import Edit
from shotsift.index.view import IndexView
from shotsift.indexer.settling import is_replaced
from shotsift.v1.pipeline_pb2 import ShotScores
from shotsift.v1.records_pb2 import TEXT_KIND_SPEECH, Location, Source


def news_in(snapshot: Snapshot, message: ShotScores) -> Source:
    """Gives a message's source. Text may come hours late, so it cannot say where a file is now."""
    source = message.source
    is_text = source.has_no_sound or is_from_text_extractor(message.shot)
    if is_text and source.source_id in snapshot.sources:
        source = Source()
        source.CopyFrom(message.source)
        del source.locations[:]
    return source


def update_sources(edit: Edit, updates: Iterable[Source]) -> None:
    stored = edit.before.sources
    changed: dict[str, Source] = {}

    def editable(source_id: str) -> Source:
        if source_id not in changed:
            changed[source_id] = Source()
            changed[source_id].CopyFrom(stored.get(source_id, Source()))
        return changed[source_id]

    def other_airings(news: Source) -> list[Source]:
        ids = {source.source_id for source in edit.before.airings_of(news)}
        ids |= {i for i in changed if shared_id(i) == shared_id(news.source_id)}
        return [*map(editable, sorted(ids - {news.source_id}))]

    for update in updates:
        source = editable(update.source_id)
        others = other_airings(update) if update.fingerprint else []
        if not source.source_id:
            # Two segmenters at once may each take their copy for the first airing.
            is_taken = any(not other.shot_suffix for other in others)
            source.shot_suffix = update.shot_suffix or is_taken * id_suffix(update.source_id)
        for one, other in *((source, o) for o in others), *((o, update) for o in others):
            _share_text_facts(one, other)
            _share_length(one, other)
        for path in _merge(source, update):
            rivals = {*(rival.source_id for rival in stored.at_path(path)), *changed}
            claims = [(i, at) for i in rivals for at in editable(i).locations if at.path == path]
            claims.sort(key=lambda claim: (claim[1].seen_micros, claim[0]), reverse=True)
            for source_id, location in claims:
                winner = next(i for i, _ in claims if are_rivals(changed[i], changed[source_id]))
                location.replaced_by = "" if source_id == winner else winner

    for source_id, source in changed.items():
        if source != stored.get(source_id):
            edit.put("source", source_id, source.SerializeToString())


def are_rivals(one: Source, other: Source) -> bool:
    """The programmes of one multiplex share its path."""
    return one.fingerprint != other.fingerprint or one.programme == other.programme


def _merge(source: Source, news: Source) -> list[bytes]:
    """Returns the paths that the source newly claims. News that says nothing changes nothing."""
    is_late = news.seen_micros < source.seen_micros
    _share_text_facts(source, news)
    before = source.SerializeToString()
    for fixed in ("source_id", "fingerprint", "programme", "subtitles", "address", "gap_reason"):
        setattr(source, fixed, getattr(news, fixed))
    _share_length(source, news)
    if news.channel and not (is_late and source.channel):
        source.channel = news.channel
    if news.HasField("aired_at") and not (is_late and source.HasField("aired_at")):
        source.aired_at.CopyFrom(news.aired_at)

    claimed = []
    for new in news.locations:
        old = next((place for place in source.locations if place.path == new.path), None)
        if old is None:
            if new.gone:
                continue
        elif old.seen_micros > news.seen_micros or (
            not new.gone and old.stamp == new.stamp and not old.replaced_by
        ):
            continue
        else:
            source.locations.remove(old)
        if not new.gone:
            place = Location(path=new.path, stamp=new.stamp, seen_micros=news.seen_micros)
            place.inode = new.inode
            source.locations.insert(0, place)
            claimed.append(new.path)
    if source.SerializeToString() != before:
        source.seen_micros = max(source.seen_micros, news.seen_micros)
    return claimed


def _share_length(source: Source, news: Source) -> None:
    source.duration_seconds = max(source.duration_seconds, news.duration_seconds)
    if news.HasField("total_shots"):
        source.total_shots = news.total_shots


def _share_text_facts(source: Source, news: Source) -> None:
    source.has_no_sound |= news.has_no_sound
    never = {TEXT_KIND_SPEECH} if source.has_no_sound else set()
    source.late_text[:] = sorted({*source.late_text, *news.late_text} - never)


def replaced_sources(snapshot: Snapshot) -> set[str]:
    """Sources whose every file has changed, once the new content is whole in the index."""

    def has_taken_over(source_id: str) -> bool:
        successor = snapshot.sources.get(source_id)
        return successor is None or snapshot.is_complete(successor)

    return {
        source.source_id
        for source in snapshot.sources.recent.values()  # Such a source never settles.
        if is_replaced(source) and all(has_taken_over(at.replaced_by) for at in source.locations)
    }


def sources_under(snapshot: IndexView, paths: Sequence[bytes]) -> set[str]:
    """Sources whose every copy is at or under one of the paths."""
    return {
        source.source_id
        for source in snapshot.sources.under(paths)
        if locations_under(source, paths) == present_locations(source)
    }
