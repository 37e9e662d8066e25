"""Makes the message for a shot: the frames worth scoring, as JPEG, and a thumbnail."""

import io
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from shotsift.bus.interface import Producer
from shotsift.core.arrays import Bytes
from shotsift.footage.record.frame_times import FRAME_TIMES, pack_times
from shotsift.media.bars import find_active_area
from shotsift.runtime import metrics
from shotsift.segmenter.novelty import novel_frames
from shotsift.segmenter.shots import SampledShot
from shotsift.v1.pipeline_pb2 import ShotFrames
from shotsift.v1.records_pb2 import Shot, Source

_THUMBNAIL_SIDE = 240


@dataclass(frozen=True)
class Sampling:
    all_frames: bool
    max_shot_seconds: float


def shot_message(
    source: Source, shot: SampledShot, sampling: Sampling, zero_seconds: float = 0
) -> ShotFrames:
    """`zero_seconds` is the time on the frames' clock from which the shot's span counts."""
    sketches = [frame.sketch for frame in shot.frames]
    area = find_active_area(sketches)
    pictures = [frame.picture(area) for frame in shot.frames]
    seconds = [frame.seconds for frame in shot.frames]
    kept = range(len(pictures)) if sampling.all_frames else novel_frames(pictures, seconds)
    typical = _representative(sketches)
    offsets = [seconds[number] - zero_seconds - shot.span.start_seconds for number in sorted(kept)]
    return ShotFrames(
        source=source,
        shot=Shot(source_id=source.source_id, **vars(shot.span)),
        jpegs=[frame_jpeg(pictures[number]) for number in sorted(kept)],
        thumbnail=_thumbnail_jpeg(pictures[typical], shot.frames[typical].aspect(area)),
        vectors={FRAME_TIMES: pack_times(offsets, area)},
    )


def send_shot(output: Producer, message: ShotFrames) -> None:
    # A key of its own, so that one source's shots spread over all the extractors.
    output.send(f"{message.shot.source_id}/{message.shot.number}", message.SerializeToString())
    if message.jpegs:
        metrics.count_shot("segmenter", message.source, message.shot)
        metrics.FRAMES.labels("segmenter").inc(len(message.jpegs))


def _representative(sketches: Sequence[Bytes]) -> int:
    """Returns the index of the frame nearest the middle that is not faded, black or a flash."""
    planes = np.array([sketch[::2, ::2].transpose(2, 0, 1) for sketch in sketches], np.float32)
    contrasts = planes.std(axis=(2, 3)).mean(axis=1).tolist()
    clear = [
        number for number, contrast in enumerate(contrasts) if contrast >= 0.7 * max(contrasts)
    ]
    return min(clear, key=lambda number: abs(number - len(sketches) // 2))


def frame_jpeg(picture: Bytes) -> bytes:
    # JPEG's blocks line up with the model's patches, and it notices them even at quality 92.
    return _jpeg(Image.fromarray(picture), quality=98, subsampling=0)


def _thumbnail_jpeg(picture: Bytes, aspect: float) -> bytes:
    sides = _THUMBNAIL_SIDE * min(aspect, 1), _THUMBNAIL_SIDE / max(aspect, 1)
    width, height = (max(1, round(side)) for side in sides)
    return _jpeg(Image.fromarray(picture).resize((width, height)), quality=70, optimize=True)


def _jpeg(image: Image.Image, **options: int) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", **options)
    return buffer.getvalue()
