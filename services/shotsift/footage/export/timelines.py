"""A result list as a timeline, with the hits one after another in rank order."""

from collections.abc import Sequence

import opentimelineio as otio
from opentimelineio.opentime import RationalTime, TimeRange

from shotsift.footage.export.entries import ListEntry, aired_at, known, one_line, said, text_facts
from shotsift.footage.export.reels import Reel
from shotsift.media.timecode import Timecode


def otio_bytes(entries: Sequence[ListEntry], title: str) -> bytes:
    return str(otio.core.serialize_json_to_string(timeline_of(entries, title))).encode()


def timeline_of(entries: Sequence[ListEntry], title: str) -> otio.schema.Timeline:
    """Its two tracks, of video and of sound, each have an item for each entry."""
    video = otio.schema.Track("Video", kind=otio.schema.TrackKind.Video)
    sound = otio.schema.Track("Sound", kind=otio.schema.TrackKind.Audio)
    for entry in entries:
        video.append(_clip(entry))
        silence = otio.schema.Gap(duration=entry.span.duration)
        sound.append(_clip(entry) if entry.reel.has_sound else silence)
    start = record_start(record_reel(entries))
    return otio.schema.Timeline(one_line(title), [video, sound], global_start_time=start)


def record_reel(entries: Sequence[ListEntry]) -> Reel:
    """The timeline counts as its first hit does."""
    return entries[0].reel if entries else Reel()


def record_start(reel: Reel) -> RationalTime:
    return reel.time_of(Timecode(3600, 0, 1, drop_frame=False))


def _clip(entry: ListEntry) -> otio.schema.Clip:
    hit, reel, aired = entry.hit, entry.reel, aired_at(entry.hit)
    media = otio.schema.MissingReference(entry.name)
    if reel.path:
        whole = TimeRange(
            RationalTime(reel.first_frame, reel.rate),
            RationalTime(round(reel.length_seconds * reel.rate), reel.rate),
        )
        media = otio.schema.ExternalReference(
            reel.path.as_uri(), whole if reel.length_seconds else None
        )
    facts = {
        "rank": entry.rank,
        "shot_id": hit.shot_id,
        "score": known(hit.score),
        "confidence": known(hit.confidence),
        "channel": hit.channel,
        "title": hit.title,
        "aired_at": aired.isoformat() if aired else "",
        "said": said(hit),
        "note": entry.note,
        **text_facts(hit),
    }
    metadata = {"shotsift": facts, "cmx_3600": {"reel": entry.reel_name}}
    return otio.schema.Clip(entry.name, media, entry.span, metadata)
