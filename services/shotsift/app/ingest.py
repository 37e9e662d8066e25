"""Takes a batch of files through the segmenter, in either mode."""

from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path

from shotsift.core.errors import BadInputError
from shotsift.index.file_store import MissingFileError
from shotsift.index.snapshot import Snapshot
from shotsift.segmenter.planning import Job, plan
from shotsift.segmenter.service import Segmenter
from shotsift.segmenter.spans import ShotList


@dataclass(frozen=True)
class Batch:
    paths: Sequence[Path]
    channel: str = ""
    aired_at: datetime | None = None
    shot_lists: Mapping[Path, ShotList] = field(default_factory=dict)


def segment_batch(
    batch: Batch,
    segmenter: Segmenter,
    snapshot: Callable[[], Snapshot],
    banks: Set[str],
    *,
    on_start: Callable[[Job], None],
    on_error: Callable[[Path, BadInputError], None],
) -> None:
    # The index may not hold them yet when a copy comes up in the same batch.
    finished: set[str] = set()
    for path in batch.paths:
        try:
            job = _plan(snapshot(), path, batch, banks)
            if job.source.source_id in finished:
                job = replace(job, is_cut=True, moved=True, to_rescore=())
            on_start(job)
            segmenter.segment(job)
            finished.add(job.source.source_id)
        except BadInputError as error:
            on_error(path, error)


def _plan(snapshot: Snapshot, path: Path, batch: Batch, banks: Set[str]) -> Job:
    shot_list = batch.shot_lists.get(path)
    try:
        job = plan(snapshot, path, shot_list, banks)
    except MissingFileError:
        # A segmenter need not reach the segments. It sends every shot, and repeats are dropped.
        job = plan(Snapshot(removed=snapshot.removed), path, shot_list, banks)
    job.source.channel = batch.channel
    if batch.aired_at:
        job.source.aired_at.FromDatetime(batch.aired_at)
    return job
