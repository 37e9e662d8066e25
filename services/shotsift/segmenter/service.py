"""The segmenter: from a video file to messages that each hold one shot's frames."""

import io
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from PIL import Image

from shotsift.bus.interface import Producer
from shotsift.core.arrays import Bytes
from shotsift.core.cores import CoreBudget
from shotsift.core.errors import BadInputError
from shotsift.media.video import Video
from shotsift.runtime import metrics
from shotsift.segmenter.novelty import novel_frames
from shotsift.segmenter.planning import Job
from shotsift.segmenter.shots import SampledShot, detect_shots, fill_spans, history_start
from shotsift.segmenter.spans import Span
from shotsift.v1.pipeline_pb2 import ShotFrames
from shotsift.v1.records_pb2 import Shot, Source

_THUMBNAIL_SIDE = 240


@dataclass(frozen=True)
class Sampling:
    all_frames: bool
    max_shot_seconds: float


class Segmenter:
    def __init__(
        self, output: Producer, sampling: Sampling, cores: CoreBudget, warn: Callable[[str], None]
    ) -> None:
        self._output = output
        self._sampling = sampling
        self._cores = cores
        self._warn = warn

    def segment(self, job: Job) -> None:
        """Sends the shots that the index lacks, then the source itself.

        Nothing is sent for a file that yields no shot, so it never replaces what was there before.
        """
        if job.to_rescore:
            self._send_all(job, self._given(job, job.to_rescore))
        source = Source()
        source.CopyFrom(job.source)
        if not job.is_cut:
            stored = job.stored if job.shot_list else _unbroken_start(job.stored)
            shots = self._given(job) if job.shot_list else self._detected(job)
            sent, end_seconds = self._send_all(job, shots)
            if not (stored or sent):
                raise BadInputError(f"{job.path}: none of the listed shots is inside the video")
            source.total_shots = len(stored) + sent
            source.duration_seconds = max([end_seconds, *(span.end_seconds for span in stored)])
        self._output.send(source.source_id, ShotFrames(source=source).SerializeToString())
        self._output.flush()

    def _detected(self, job: Job) -> Iterator[SampledShot]:
        stored = _unbroken_start(job.stored)
        resume_seconds = stored[-1].end_seconds if stored else 0.0
        with Video(job.path, threads=self._cores.decoder_threads, warn=self._warn) as video:
            yield from detect_shots(
                video.frames(history_start(resume_seconds)),
                job.source.fingerprint,
                max_seconds=self._sampling.max_shot_seconds,
                resume_seconds=resume_seconds,
                first_number=len(stored) + 1,
            )

    def _given(self, job: Job, spans: Sequence[Span] = ()) -> Iterator[SampledShot]:
        """`spans`, or else the listed shots that are not stored yet."""
        with Video(job.path, threads=self._cores.decoder_threads, warn=self._warn) as video:
            if job.shot_list and not spans:
                stored = {span.number for span in job.stored}
                name = job.path.stem.encode(errors="replace").decode()
                listed = job.shot_list.spans(name, video.frame_rate)
                spans = [s for s in listed if s.number not in stored and s.has_length()]
            if not spans:
                return
            frame_seconds = 1 / video.frame_rate
            frames = video.frames(spans[0].start_seconds - frame_seconds)
            found = 0
            for shot in fill_spans(frames, spans, frame_seconds):
                found += 1
                yield shot
            if found and found < len(spans):
                self._warn(f"{job.path}: listed shots with no frame: {len(spans) - found}")

    def _send_all(self, job: Job, shots: Iterator[SampledShot]) -> tuple[int, float]:
        """Returns how many there were, and where the last ends."""
        count, end_seconds = 0, 0.0
        while True:
            # The cores are given back before a send, which may wait for the extractor.
            with self._cores.hold(self._cores.decoder_threads):
                shot = next(shots, None)
                if shot is None:
                    return count, end_seconds
                message = self._message(job.source, shot)
            # A key of its own, so that one source's shots spread over all the extractors.
            key = f"{job.source.source_id}/{shot.span.number}"
            self._output.send(key, message.SerializeToString())
            metrics.count_shot("segmenter", job.source, message.shot)
            metrics.FRAMES.labels("segmenter").inc(len(message.jpegs))
            count, end_seconds = count + 1, shot.span.end_seconds

    def _message(self, source: Source, shot: SampledShot) -> ShotFrames:
        pictures = [frame.picture() for frame in shot.frames]
        seconds = [frame.seconds for frame in shot.frames]
        kept = (
            range(len(pictures)) if self._sampling.all_frames else novel_frames(pictures, seconds)
        )
        middle = shot.frames[len(pictures) // 2]
        return ShotFrames(
            source=source,
            shot=Shot(source_id=source.source_id, **vars(shot.span)),
            jpegs=[frame_jpeg(pictures[number]) for number in sorted(kept)],
            thumbnail=_thumbnail_jpeg(middle.picture(), middle.aspect),
        )


def _unbroken_start(spans: Sequence[Span]) -> Sequence[Span]:
    count = next((n for n, span in enumerate(spans) if span.number != n + 1), len(spans))
    return spans[:count]


def frame_jpeg(picture: Bytes) -> bytes:
    # JPEG's blocks line up with the model's patches, and it notices them even at quality 92.
    return _jpeg(Image.fromarray(picture), quality=98, subsampling=0)


def _thumbnail_jpeg(picture: Bytes, aspect: float) -> bytes:
    sides = _THUMBNAIL_SIDE * min(aspect, 1), _THUMBNAIL_SIDE / max(aspect, 1)
    width, height = (max(1, round(side)) for side in sides)
    return _jpeg(Image.fromarray(picture).resize((width, height)), quality=70)


def _jpeg(image: Image.Image, **options: int) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", **options)
    return buffer.getvalue()
