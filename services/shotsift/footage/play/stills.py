"""Gives the picture of one of the frames that a shot was scored on."""

import io
from contextlib import closing, suppress
from dataclasses import dataclass

import av
from PIL import Image

from shotsift.core.errors import BadInputError, NotFoundError
from shotsift.footage.play.originals import file_footage, intact_path
from shotsift.footage.play.recording import recorded_footage
from shotsift.footage.record.frame_times import read_times
from shotsift.footage.record.frames import KeptFrames
from shotsift.index.snapshot import Place, Snapshot
from shotsift.media.bars import ActiveArea
from shotsift.media.frame import Frame, Scalers
from shotsift.media.packets import Picture
from shotsift.storage.file_store import FileStore
from shotsift.v1 import query_pb2 as pb
from shotsift.v1.records_pb2 import Source

_DECODED_SIDE = 512
# Less than any frame lasts, and more than a stored time is rounded by.
_SLACK_SECONDS = 0.004


@dataclass(frozen=True)
class Still:
    # Upright RGB in the shape in which it was shown, without black bars.
    image: Image.Image
    origin: pb.FrameOrigin.ValueType
    # From the source's first frame. None if that is not known, as for a thumbnail.
    seconds: float | None

    def jpeg(self) -> bytes:
        content = io.BytesIO()
        self.image.save(content, "JPEG", quality=85)
        return content.getvalue()


def frame_still(snapshot: Snapshot, files: FileStore, place: Place, number: int) -> Still:
    """Gives the picture of a shot's frame, where `number` counts its embeddings from 0.

    It takes a kept frame, or else decodes the file or the recording. Failing those it gives the
    thumbnail, which may show another moment of the shot. Raises NotFoundError if there is no such
    frame or no picture at all, and DeadlineError soon after the caller no longer waits.
    """
    segment, row = place
    _, source_id, shot_number, start_seconds, _ = segment.table.facts(row)
    times, count = read_times(place), int(segment.count_embeddings()[row])
    if not 0 <= number < (count := count or len(times) or 1):
        raise NotFoundError(f"the shot's frames are 0 to {count - 1}; there is no frame {number}")
    thumbnail = _opened(segment.table.thumbnail(row))
    # A later run may have sampled other frames than those of the embeddings.
    seconds = start_seconds + times[number].offset_seconds if len(times) == count else None

    with suppress(BadInputError):
        kept = KeptFrames(files).get(source_id, shot_number)
        if len(kept) == count and (image := _opened(kept[number])):
            aspect = thumbnail.width / thumbnail.height if thumbnail else 1
            return Still(_shaped(image, aspect), pb.FRAME_ORIGIN_KEPT, seconds)
    if seconds is not None:
        with suppress(BadInputError, av.FFmpegError):
            if image := _decoded(snapshot.sources[source_id], files, seconds, times[number].area):
                return Still(image, pb.FRAME_ORIGIN_DECODED, seconds)
    if thumbnail is None:
        raise NotFoundError("the shot has no picture")
    return Still(thumbnail, pb.FRAME_ORIGIN_THUMBNAIL, None)


def _decoded(
    source: Source, files: FileStore, seconds: float, area: ActiveArea
) -> Image.Image | None:
    span = max(0.0, seconds - _SLACK_SECONDS), seconds + _SLACK_SECONDS
    if source.address:
        footage = recorded_footage(files, source.source_id, *span)
    elif path := intact_path(source):
        footage = file_footage(path, source, *span)
    else:
        return None
    with closing(footage):
        pictures = (item for item in footage if isinstance(item, Picture))
        picture = next((some for some in pictures if some.seconds >= span[0]), None)
        # A recording with a hole there goes on with some other shot.
        if picture is None or picture.seconds - seconds > picture.duration_seconds:
            return None
        frame = Frame(picture, Scalers(), sketch_only=False)
        return _shaped(Image.fromarray(frame.picture(area, _DECODED_SIDE)), frame.aspect(area))


def _shaped(square: Image.Image, aspect: float) -> Image.Image:
    """Lengthens one side, so that no detail is lost. A sliver stays partly squashed."""
    aspect = min(max(aspect, 1 / 4), 4)
    return square.resize(
        (round(square.width * max(aspect, 1)), round(square.height / min(aspect, 1)))
    )


def _opened(jpeg: bytes) -> Image.Image | None:
    try:
        return Image.open(io.BytesIO(jpeg), formats=["JPEG"]).convert("RGB")
    except OSError:
        return None
