"""The segmenter: from a video file to messages that each hold one shot's frames."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from shotsift.bus.interface import Producer
from shotsift.core.cores import CoreBudget
from shotsift.core.errors import BadInputError
from shotsift.media.decoding import FOR_SCORING, Decoding
from shotsift.media.files import open_file
from shotsift.media.frame import in_bursts
from shotsift.media.video import Video
from shotsift.segmenter.messages import Sampling, send_shot, shot_message
from shotsift.segmenter.planning import Job
from shotsift.segmenter.screen_spool import ScreenSpool
from shotsift.segmenter.shots import SampledShot, detect_shots, fill_spans, history_start
from shotsift.segmenter.spans import Span
from shotsift.v1.pipeline_pb2 import ShotFrames

Cutter = Callable[[Video], Iterator[SampledShot]]


class Segmenter:
    def __init__(
        self,
        output: Producer,
        sampling: Sampling,
        cores: CoreBudget,
        warn: Callable[[str], None],
        before_sending: Callable[[ShotFrames], None] = lambda shot: None,
        decoding: Decoding = FOR_SCORING,
    ) -> None:
        self._before_sending = before_sending
        self._decoding = decoding
        self._output = output
        self.sampling = sampling
        self._cores = cores
        self.warn = warn

    def segment(self, job: Job, spool: ScreenSpool | None = None) -> None:
        """Sends the shots that the index lacks, then the source itself.

        `spool` is given the screens of the shots that are detected.
        Nothing is sent for a file that yields no shot, so it never replaces what was there before.
        """
        if job.to_rescore:
            self._send_all(job, partial(self._given, job.to_rescore))
        source = job.source
        if not job.is_cut:
            stored = job.stored if job.shot_list else _unbroken_start(job.stored)
            cut = self._listed if job.shot_list else partial(self._detected, spool=spool)
            sent, end_seconds = self._send_all(job, partial(cut, job))
            if not (stored or sent):
                raise BadInputError(f"{job.path}: none of the listed shots is inside the video")
            source.total_shots = len(stored) + sent
            source.duration_seconds = max([end_seconds, *(span.end_seconds for span in stored)])
        self._output.send(source.source_id, ShotFrames(source=source).SerializeToString())
        self._output.flush()

    def _detected(self, job: Job, video: Video, spool: ScreenSpool | None) -> Iterator[SampledShot]:
        stored, source = _unbroken_start(job.stored), job.source
        resume_seconds = stored[-1].end_seconds if stored else 0.0
        shots = detect_shots(
            in_bursts(video.frames(history_start(resume_seconds))),
            source.fingerprint + (f"p{source.programme}" if source.programme else ""),
            max_seconds=self.sampling.max_shot_seconds,
            resume_seconds=resume_seconds,
            first_number=len(stored) + 1,
            on_frame=spool.add_frame if spool else lambda frame, starts_shot: None,
        )
        for shot in shots:
            if spool:
                spool.end_shot(shot.span)
            yield shot

    def _listed(self, job: Job, video: Video) -> Iterator[SampledShot]:
        assert job.shot_list is not None
        stored = {span.number for span in job.stored}
        name = job.path.stem.encode(errors="replace").decode()
        listed = job.shot_list.spans(name, video.frame_rate)
        return self._given([s for s in listed if s.number not in stored and s.has_length()], video)

    def _given(self, spans: Sequence[Span], video: Video) -> Iterator[SampledShot]:
        if not spans:
            return
        frame_seconds, found = 1 / video.frame_rate, 0
        frames = video.frames(spans[0].start_seconds - frame_seconds)
        for shot in fill_spans(frames, spans, frame_seconds):
            found += 1
            yield shot
        if found and found < len(spans):
            self.warn(f"{video.name}: listed shots with no frame: {len(spans) - found}")

    def _send_all(self, job: Job, cut: Cutter) -> tuple[int, float]:
        """Sends the shots that `cut` gives. Returns their number, and where the last one ends."""
        count, end_seconds, threads = 0, 0.0, self._cores.decoder_threads
        with open_file(
            job.path,
            job.source.programme,
            threads=threads,
            decoding=self._decoding,
            warn=self.warn,
            with_captions=True,
        ) as video:
            if video.aired_seconds and not (job.stored or job.source.HasField("aired_at")):
                job.source.aired_at.FromMicroseconds(round(video.aired_seconds * 1e6))
            shots = cut(video)
            while True:
                # The cores are given back before a send, which may wait for the extractor.
                with self._cores.hold(threads):
                    shot = next(shots, None)
                    if shot is None:
                        return count, end_seconds
                    message = shot_message(job.source, shot, self.sampling)
                    video.captions.attach(message.shot)
                self._before_sending(message)
                send_shot(self._output, message)
                count, end_seconds = count + 1, shot.span.end_seconds


def _unbroken_start(spans: Sequence[Span]) -> Sequence[Span]:
    count = next((n for n, span in enumerate(spans) if span.number != n + 1), len(spans))
    return spans[:count]
