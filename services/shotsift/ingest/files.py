"""Takes a batch of files through the segmenter, in either mode."""

import threading
import time
from collections.abc import Callable, Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial
from pathlib import Path

from shotsift.bus.shared import SharedProducer
from shotsift.config.groups import SegmenterSettings
from shotsift.core.cores import CoreBudget
from shotsift.core.errors import BadInputError
from shotsift.footage.record.frames import KeptFrames
from shotsift.index.snapshot import Snapshot
from shotsift.indexer import retention
from shotsift.ingest.text import TextPasses
from shotsift.media.decoding import Decoding, Purpose
from shotsift.media.discovery import absolute
from shotsift.media.files import programmes_of
from shotsift.media.identity import stamp
from shotsift.runtime.lifecycle import Lifecycle
from shotsift.segmenter.messages import Sampling
from shotsift.segmenter.planning import Job, Recipe, known_sources, plan
from shotsift.segmenter.service import Segmenter
from shotsift.segmenter.spans import ShotList
from shotsift.storage.checksums import DamagedFileError
from shotsift.storage.file_store import FileStore
from shotsift.v1.pipeline_pb2 import ShotFrames
from shotsift.v1.records_pb2 import Source

Report = Callable[[str], None]


@dataclass(frozen=True)
class Batch:
    paths: Sequence[Path]
    channel: str = ""
    aired_at: datetime | None = None
    shot_lists: Mapping[Path, ShotList] = field(default_factory=dict)
    programme: str = ""
    # Whether the files come from a watched folder, which offers them again at each start.
    is_watched: bool = False


@dataclass(frozen=True)
class Ingest:
    """Cuts files into shots and sends their frames on. Several threads may use it at once."""

    settings: SegmenterSettings
    output: SharedProducer
    snapshot: Callable[[], Snapshot]
    banks: Set[str]
    cores: CoreBudget
    warn: Report
    fail: Report
    store: FileStore
    lifecycle: Lifecycle
    text: TextPasses

    @property
    def sampling(self) -> Sampling:
        return Sampling(self.settings.all_frames, self.settings.max_shot_seconds)

    @property
    def decoding(self) -> Decoding:
        return Decoding(Purpose.SCORING, self.settings.hardware_decoding)

    def files(
        self,
        batch: Batch,
        stopping: threading.Event,
        *,
        on_start: Callable[[Job], None] = lambda job: None,
        on_failure: Callable[[Path], None] = lambda path: None,
    ) -> None:
        """Segments each file, and queues it for text. Raises StoppedError on `stopping`."""
        sent: list[ShotFrames] = []

        def before_sending(message: ShotFrames) -> None:
            self._keep_frames(message)
            sent.append(ShotFrames(shot=message.shot, thumbnail=message.thumbnail))

        output = self.output.until(stopping)
        segmenter = Segmenter(
            output, self.sampling, self.cores, self.warn, before_sending, self.decoding
        )
        # The index may not hold them yet when a copy comes up in the same batch.
        finished: set[str] = set()
        for path in batch.paths:
            if batch.is_watched and self._has_expired(path):
                continue
            for number, channel in self._programmes(path, batch, on_failure).items():
                try:
                    job = self._plan(path, number, batch)
                    self._label(job, channel, batch.aired_at)
                    job.source.late_text.extend(self.text.outputs)
                    if is_copy := job.source.source_id in finished:
                        job = replace(job, is_cut=True, moved=True, to_rescore=())
                    on_start(job)
                    sent.clear()
                    # With no picture to send, text is queued first, so that the outcome names it.
                    is_stored = job.is_cut and not job.to_rescore
                    if is_stored and not is_copy:
                        self.text.add(job, sent, stopping)
                    segmenter.segment(job)
                    if not (is_stored or is_copy):
                        self.text.add(job, sent, stopping)
                    finished.add(job.source.source_id)
                    self._warn_if_expired(job)
                except BadInputError as error:
                    on_failure(path)
                    self.fail(f"{error} (programme {number})" if number else str(error))

    def _has_expired(self, path: Path) -> bool:
        with suppress(BadInputError):  # Reading it will say what is wrong.
            policy = retention.policy_in_force(self.settings, snapshot := self.snapshot())
            return retention.has_expired(snapshot, absolute(path), stamp(path), policy)
        return False

    def _warn_if_expired(self, job: Job) -> None:
        snapshot, source = self.snapshot(), Source()
        stored = snapshot.sources.get(job.source.source_id, source)
        source.CopyFrom(stored)
        source.MergeFrom(job.source)
        if job.is_cut and not job.moved:
            source.seen_micros = stored.seen_micros  # Unchanged files keep their age.
        policy = retention.policy_in_force(self.settings, snapshot)
        if retention.expires_at(policy, source) < time.time():
            self.warn(
                f"{job.path}: it is already past its retention of "
                f"{retention.days_kept(policy, source):g} days, and will be removed; to keep it, "
                "index it under a channel that has 0 days in --keep-channel-days"
            )

    def _keep_frames(self, message: ShotFrames) -> None:
        """Stores a shot's frames. It waits out outages, so no shot is indexed without them."""
        if self.settings.keep_frames:
            shot, kept = message.shot, KeptFrames(self.store)
            self.lifecycle.retry(partial(kept.put, shot.source_id, shot.number, message.jpegs))

    def _programmes(
        self, path: Path, batch: Batch, on_failure: Callable[[Path], None]
    ) -> dict[int, str]:
        """Returns the channel of each programme to index, by the programme's number."""
        try:
            if not batch.programme and (known := known_sources(self.snapshot(), path)):
                return {
                    source.programme: batch.channel if len(known) == 1 else "" for source in known
                }
            names = programmes_of(path, batch.programme, self.warn)
        except BadInputError as error:
            on_failure(path)
            self.fail(str(error))
            return {}
        if len(names) > 1 and batch.channel:
            return {number: f"{batch.channel}/{number}" for number in names}
        return {number: batch.channel or name for number, name in names.items()}

    def _plan(self, path: Path, programme: int, batch: Batch) -> Job:
        recipe = Recipe(programme, batch.shot_lists.get(path), self.settings.max_shot_seconds)
        snapshot = self.snapshot()
        try:
            return plan(snapshot, path, recipe, self.banks)
        except DamagedFileError:
            # A segmenter may have no access to the segments. It then sends every shot, and the
            # indexer drops those that it has.
            return plan(Snapshot(removed=snapshot.removed), path, recipe, self.banks)

    def _label(self, job: Job, channel: str, aired_at: datetime | None) -> None:
        source, old = job.source, job.replaces
        source.channel = channel or (old.channel if old else "")
        if aired_at:
            source.aired_at.FromDatetime(aired_at)
        elif old and old.HasField("aired_at") and old.fingerprint == source.fingerprint:
            source.aired_at.CopyFrom(old.aired_at)
        elif old and old.HasField("aired_at"):
            self.warn(
                f"{job.path}: it has changed, so give its --aired-at again if that still holds"
            )
        stored = self.snapshot().sources.get(source.source_id)
        if stored and channel and stored.channel not in ("", channel):
            self.warn(f"{job.path}: this content moves from channel {stored.channel} to {channel}")
