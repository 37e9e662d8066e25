"""A result list as Final Cut Pro 7 XML, which Premiere and Resolve import."""

from collections.abc import Sequence
from contextlib import suppress

import opentimelineio as otio
from opentimelineio.opentime import RationalTime, TimeRange

from shotsift.core.errors import BadInputError
from shotsift.footage.export.edl import comments
from shotsift.footage.export.entries import ListEntry
from shotsift.footage.export.reels import Reel
from shotsift.footage.export.timelines import record_reel, timeline_of
from shotsift.footage.play.shaping import fitted_size
from shotsift.media.files import open_file

_DEFAULT_SIZE = (1920, 1080)


def fcp_bytes(entries: Sequence[ListEntry], title: str) -> bytes:
    """The sequence has the rate and the size of the first hit."""
    timeline, record = timeline_of(entries, title), record_reel(entries)
    picture = {"format": _picture(record)}
    timeline.metadata["fcp_xml"] = {"timecode": _counting(record), "media": {"video": picture}}
    for kind, track in zip(("video", "audio"), timeline.tracks, strict=True):
        for entry, item in zip(entries, track, strict=True):
            start = item.source_range.start_time.rescaled_to(record.rate)
            item.source_range = TimeRange(start, entry.length_at(record.rate))
            if isinstance(item, otio.schema.Clip):
                _describe_file(item.media_reference, entry)
                # Without a difference, the adapter writes the sound as an empty copy of the video.
                item.metadata["fcp_xml"] = {
                    "sourcetrack": {"mediatype": kind, "trackindex": "1"},
                    "comments": {"mastercomment1": "; ".join(comments(entry, record))},
                }
    return str(otio.adapters.write_to_string(timeline, "fcp_xml")).encode()


def _describe_file(media: otio.core.MediaReference, entry: ListEntry) -> None:
    reel = entry.reel
    media.name = entry.name
    if media.available_range is None:
        # The adapter needs a length, even for a feed or a file that is partly indexed.
        start = RationalTime(reel.first_frame, reel.rate)
        length = entry.span.end_time_exclusive() - start
        media.available_range = TimeRange(start, length)
    sound = {"audio": {"channelcount": "2"}} if reel.has_sound else {}
    media.metadata["fcp_xml"] = {
        "timecode": _counting(reel) | {"reel": {"name": entry.reel_name}},
        "media": {"video": None, **sound},
    }


def _counting(reel: Reel) -> dict[str, object]:
    return {"displayformat": "DF" if reel.drop_frame else "NDF"}


def _picture(reel: Reel) -> dict[str, object]:
    width, height = _DEFAULT_SIZE
    if reel.path:
        with suppress(BadInputError), open_file(reel.path, reel.programme) as video:
            if first := next(video.pictures(), None):
                width, height = fitted_size(first, (2**14, 2**14), enlarge=False)
    return {"samplecharacteristics": {"width": str(width), "height": str(height)}}
