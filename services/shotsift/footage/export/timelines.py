"""A result list as a timeline, with the hits one after another in rank order."""

from collections.abc import Sequence

import opentimelineio as otio
from opentimelineio.opentime import RationalTime, TimeRange

from shotsift.core.errors import BadInputError
from shotsift.footage.export.entries import ListEntry, Reel, aired_at, one_line, said, text_facts

MAX_EDL_EVENTS = 999
_EDL_TITLE_CHARACTERS = 70


def otio_bytes(entries: Sequence[ListEntry], title: str) -> bytes:
    video = otio.schema.Track("Video", kind=otio.schema.TrackKind.Video)
    sound = otio.schema.Track("Sound", kind=otio.schema.TrackKind.Audio)
    for entry in entries:
        video.append(_clip(entry))
        silence = otio.schema.Gap(duration=entry.span.duration)
        sound.append(_clip(entry) if entry.reel.has_sound else silence)
    start = _record_start(entries[0].reel if entries else Reel())
    timeline = otio.schema.Timeline(one_line(title), [video, sound], global_start_time=start)
    return str(otio.core.serialize_json_to_string(timeline)).encode()


def edl_bytes(entries: Sequence[ListEntry], title: str) -> bytes:
    """Returns a CMX 3600 edit list, whose record side counts at the first hit's rate."""
    if len(entries) > MAX_EDL_EVENTS:
        raise BadInputError(
            f"an EDL holds at most {MAX_EDL_EVENTS} events, not {len(entries):,}; "
            "ask for fewer hits, or for otio"
        )
    record = entries[0].reel if entries else Reel()
    lines = [f"TITLE: {one_line(title)[:_EDL_TITLE_CHARACTERS]}", _counting_mode(record)]
    mode, position = lines[-1], _record_start(record)
    for entry in entries:
        lines.append("")
        if _counting_mode(entry.reel) != mode:
            lines.append(mode := _counting_mode(entry.reel))
        frames = max(1, round(entry.span.duration.value_rescaled_to(record.rate)))
        end = position + RationalTime(frames, record.rate)
        times = " ".join([*entry.timecodes, record.timecode(position), record.timecode(end)])
        tracks = "AA/V" if entry.reel.has_sound else "V"
        lines.append(f"{entry.rank:03}  AX       {tracks:<5} C        {times}")
        lines.append(f"* FROM CLIP NAME: {entry.name}")
        if entry.reel.path:
            lines.append(f"* SOURCE FILE: {one_line(str(entry.reel.path))}")
        if entry.reel.rate != record.rate:
            lines.append(f"* COMMENT: the source counts {entry.reel.rate:.5g} frames a second")
        if entry.reel.note:
            lines.append(f"* COMMENT: {entry.reel.note}")
        if entry.hit.quotes:
            comment = "{quote_track}: {quote}".format_map(text_facts(entry.hit))
            lines.append(f"* COMMENT: {comment}")
        position = end
    return "".join(f"{line}\r\n" for line in lines).encode()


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
        "score": hit.score,
        "channel": hit.channel,
        "aired_at": aired.isoformat() if aired else "",
        "said": said(hit),
        "note": reel.note,
        **text_facts(hit),
    }
    return otio.schema.Clip(entry.name, media, entry.span, {"shotsift": facts})


def _record_start(reel: Reel) -> RationalTime:
    return RationalTime.from_timecode(
        "01:00:00;00" if reel.drop_frame else "01:00:00:00", reel.rate
    )


def _counting_mode(reel: Reel) -> str:
    return "FCM: DROP FRAME" if reel.drop_frame else "FCM: NON-DROP FRAME"
