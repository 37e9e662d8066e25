"""Keeps track of where each source is, as files move and change.

News about a source can come in any order and more than once, so the latest `seen_micros` wins.
"""

from collections.abc import Iterable, Sequence

from shotsift.core.records import is_from_text_extractor, locations_under, present_locations
from shotsift.index.snapshot import Snapshot
from shotsift.index.store import Edit
from shotsift.v1.pipeline_pb2 import ShotScores
from shotsift.v1.records_pb2 import TEXT_KIND_SPEECH, Location, Source


def was_removed(snapshot: Snapshot, news: Source) -> bool:
    """Says whether this news of a source dates from before the source was removed."""
    return news.seen_micros <= snapshot.removed.get(news.source_id, -1)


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

    for update in updates:
        for path in _merge(editable(update.source_id), update):
            rivals = {*edit.before.source_ids_by_path.get(path, ()), *changed}
            claims = [(i, at) for i in rivals for at in editable(i).locations if at.path == path]
            claims.sort(key=lambda claim: (claim[1].seen_micros, claim[0]), reverse=True)
            for source_id, location in claims:
                winner = next(i for i, _ in claims if _are_rivals(changed[i], changed[source_id]))
                location.replaced_by = "" if source_id == winner else winner

    for source_id, source in changed.items():
        if source != stored.get(source_id):
            edit.put("source", source_id, source.SerializeToString())


def _are_rivals(one: Source, other: Source) -> bool:
    """The programmes of one multiplex share its path."""
    return one.fingerprint != other.fingerprint or one.programme == other.programme


def _merge(source: Source, news: Source) -> list[bytes]:
    """Returns the paths that the source newly claims. News that says nothing changes nothing."""
    is_late = news.seen_micros < source.seen_micros
    airing = _airing_of_copy(source, news, is_late=is_late)
    source.has_no_sound |= news.has_no_sound
    never = {TEXT_KIND_SPEECH} if source.has_no_sound else set()
    source.late_text[:] = sorted({*source.late_text, *news.late_text} - never)
    before = source.SerializeToString()
    for fixed in ("source_id", "fingerprint", "programme", "subtitles", "address", "gap_reason"):
        setattr(source, fixed, getattr(news, fixed))
    source.duration_seconds = max(source.duration_seconds, news.duration_seconds)
    if news.HasField("total_shots"):
        source.total_shots = news.total_shots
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
            source.locations.insert(0, place)
            claimed.append(new.path)
    for place in source.locations:
        if news.locations and place.path == news.locations[0].path:
            _take_airing(place, airing)
    if source.SerializeToString() != before:
        source.seen_micros = max(source.seen_micros, news.seen_micros)
    return claimed


def _airing_of_copy(source: Source, news: Source, *, is_late: bool) -> Location:
    """Gives the channel and air time of the copy that the news is about, moved or not."""
    if not any(map(_has_airing, source.locations)):
        for place in source.locations:  # Format 2 kept one airing for all copies.
            _take_airing(place, source)
    paths = {new.path for at, new in enumerate(news.locations) if new.gone or not at}
    known: list[Source | Location] = [place for place in source.locations if place.path in paths]
    known.insert(0 if is_late else len(known), news)
    airing = Location()
    for given in known:  # The last one wins.
        _take_airing(airing, given)
    return airing


def _has_airing(place: Location) -> bool:
    return bool(place.channel) or place.HasField("aired_at")


def _take_airing(place: Location, given: Source | Location) -> None:
    place.channel = given.channel or place.channel
    if given.HasField("aired_at"):
        place.aired_at.CopyFrom(given.aired_at)


def replaced_sources(snapshot: Snapshot) -> set[str]:
    """Sources whose every file has changed, once the new content is whole in the index."""

    def has_taken_over(source_id: str) -> bool:
        successor = snapshot.sources.get(source_id)
        return successor is None or snapshot.is_complete(successor)

    return {
        source.source_id
        for source in snapshot.sources.values()
        if source.locations
        and all(at.replaced_by and has_taken_over(at.replaced_by) for at in source.locations)
    }


def sources_under(snapshot: Snapshot, paths: Sequence[bytes]) -> set[str]:
    """Sources whose every copy is at or under one of the paths."""
    return {
        source_id
        for source_id, source in snapshot.sources.items()
        if source.locations and locations_under(source, paths) == present_locations(source)
    }
