"""Takes a batch of files through the segmenter, in either mode."""

import logging
import threading
from collections.abc import Callable, Sequence, Set
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from shotsift.bus.shared import SharedProducer
from shotsift.config.groups import SegmenterSettings
from shotsift.core.airings import Airing
from shotsift.core.cores import CoreBudget
from shotsift.core.errors import BadInputError
from shotsift.footage.record.frames import KeptFrames
from shotsift.index.view import PlanningView
from shotsift.ingest.all_shards import all_without_shots
from shotsift.ingest.batch import Batch
from shotsift.ingest.expiry import Expiry
from shotsift.ingest.notes import Notes, Report
from shotsift.ingest.text import TextPasses
from shotsift.media.decoding import Decoding, Purpose
from shotsift.media.files import programmes_of
from shotsift.runtime.lifecycle import Lifecycle
from shotsift.segmenter.airings import Claim
from shotsift.segmenter.messages import Sampling
from shotsift.segmenter.planning import Job, known_sources, plan
from shotsift.segmenter.sent_sources import SentSources
from shotsift.segmenter.service import Segmenter
from shotsift.segmenter.source_ids import Recipe
from shotsift.storage.checksums import DamagedFileError
from shotsift.storage.file_store import FileStore
from shotsift.v1.pipeline_pb2 import ShotFrames
from shotsift.v1.records_pb2 import Shot

_PAST_RETENTION = (
    "it is already past its retention of {:g} days, and will be removed; to keep it, "
    "index it under a channel that has 0 days in --keep-channel-days"
)
_NAME_PAST_RETENTION = "the time in its name is not used, as retention would then remove it"


@dataclass(frozen=True)
class Ingest:
    """Cuts files into shots and sends their frames on. Several threads may use it at once."""

    settings: SegmenterSettings
    output: SharedProducer
    snapshot: Callable[[], PlanningView]
    banks: Set[str]
    cores: CoreBudget
    warn: Report
    fail: Report
    store: FileStore
    lifecycle: Lifecycle
    text: TextPasses
    note: Report = logging.getLogger(__name__).info

    @property
    def sampling(self) -> Sampling:
        return Sampling(self.settings.all_frames, self.settings.max_shot_seconds)

    @property
    def decoding(self) -> Decoding:
        return Decoding(Purpose.SCORING, self.settings.hardware_decoding)

    @property
    def expiry(self) -> Expiry:
        return Expiry(self.settings, self.snapshot)

    def files(
        self,
        batch: Batch,
        stopping: threading.Event,
        *,
        on_start: Callable[[Job], None] = lambda job: None,
        on_failure: Callable[[Path], None] = lambda path: None,
        on_shot: Callable[[Shot], None] = lambda shot: None,
    ) -> None:
        """Segments each file, and queues it for text. Raises StoppedError on `stopping`."""
        sent: list[ShotFrames] = []

        def before_sending(message: ShotFrames) -> None:
            self._keep_frames(message)
            on_shot(message.shot)
            sent.append(ShotFrames(shot=message.shot, thumbnail=message.thumbnail))

        output = self.output.until(stopping)
        segmenter = Segmenter(
            output, self.sampling, self.cores, self.warn, before_sending, self.decoding
        )
        names, sources = batch.names(self.settings), SentSources()
        with closing(Notes(names, self.note, self.warn)) as notes:
            for path in batch.paths:
                if batch.is_watched and self.expiry.has_removed(path):
                    continue
                reading = names.read(path)
                claims = self._claims(path, batch, batch.claim(names, reading), on_failure)
                for number, claim in claims.items():
                    try:
                        job = self._plan(path, number, batch, claim, sources)
                        if self._is_doomed_by_name(job, batch, claim):
                            notes.warn(path, _NAME_PAST_RETENTION)
                            timeless = replace(claim, airing=Airing(claim.airing.channel))
                            job = self._plan(path, number, batch, timeless, sources)
                        job.source.late_text.extend(self.text.outputs)
                        on_start(job)
                        sent.clear()
                        self._send(job, segmenter, sent, stopping)
                        sources.add(self.snapshot(), job.source)
                        notes.about(job, reading)
                        if days := self.expiry.days_exceeded(job):
                            notes.warn(path, _PAST_RETENTION.format(days))
                    except BadInputError as error:
                        on_failure(path)
                        self.fail(f"{error} (programme {number})" if number else str(error))

    def _send(
        self, job: Job, segmenter: Segmenter, sent: Sequence[ShotFrames], stopping: threading.Event
    ) -> None:
        # With no picture to send, text is queued first, so that the outcome names it.
        is_stored = job.is_cut and not job.to_rescore
        spool = None if job.is_cut else self.text.screen_spool()
        add_text = partial(self.lifecycle.retry, partial(self.text.add, job, sent, stopping, spool))
        if is_stored and not job.is_sent:
            add_text()
        segmenter.segment(job, spool)
        if not is_stored:
            add_text()

    def _is_doomed_by_name(self, job: Job, batch: Batch, claim: Claim) -> bool:
        """A name never ends indexed shots, nor new ones unless a pattern has asked for its time."""
        if batch.aired_at or not claim.airing.aired_at:
            return False
        is_unasked = not batch.names(self.settings).pattern
        return self.expiry.would_remove(job) or (is_unasked and self.expiry.is_new_and_past(job))

    def _keep_frames(self, message: ShotFrames) -> None:
        """Stores a shot's frames. It waits out outages, so no shot is indexed without them."""
        if self.settings.keep_frames:
            shot, kept = message.shot, KeptFrames(self.store)
            self.lifecycle.retry(partial(kept.put, shot.source_id, shot.number, message.jpegs))

    def _claims(
        self, path: Path, batch: Batch, claim: Claim, on_failure: Callable[[Path], None]
    ) -> dict[int, Claim]:
        """Returns the claim for each programme to index, by the programme's number."""

        def on(channel: str, spare: str = "") -> Claim:
            airing = Airing(channel, claim.airing.aired_at)
            return replace(claim, airing=airing, spare_channel=spare)

        channel = claim.airing.channel
        try:
            if not batch.programme and (known := known_sources(self.snapshot(), path)):
                return {s.programme: on(channel if len(known) == 1 else "") for s in known}
            names = programmes_of(path, batch.programme, self.warn)
        except BadInputError as error:
            on_failure(path)
            self.fail(str(error))
            return {}
        if len(names) > 1 and channel:
            return {number: on(f"{channel}/{number}") for number in names}
        return {number: on(channel, name) for number, name in names.items()}

    def _plan(
        self, path: Path, programme: int, batch: Batch, claim: Claim, sent: SentSources
    ) -> Job:
        recipe = Recipe(programme, batch.shot_lists.get(path), self.settings.max_shot_seconds)
        snapshot = self.snapshot()
        with suppress(DamagedFileError):
            job = plan(snapshot, path, recipe, claim, self.banks, sent)
            if not self.expiry.endangers(job):
                return job
        # A segmenter may have no access to the segments, or they may be about to go. It then sends
        # every shot, and the indexer drops those that it has.
        return plan(
            all_without_shots(snapshot), path, recipe, claim, self.banks, sent.without_shots()
        )
