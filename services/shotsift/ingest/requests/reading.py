"""Reads the files of one request, or watches its folder, within the allowed folders."""

import logging
import os
import threading
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC
from pathlib import Path

from shotsift.core.allowed_folders import AllowedFolders
from shotsift.core.confinement import confined
from shotsift.core.errors import BadInputError, ShotsiftError
from shotsift.ingest.batch import Batch
from shotsift.ingest.files import Ingest
from shotsift.ingest.requests.playlists import check_playlist
from shotsift.ingest.requests.tally import Tally
from shotsift.media.discovery import discover
from shotsift.segmenter.live.folder import WatchedFolder
from shotsift.segmenter.planning import Job
from shotsift.v1.intake_pb2 import Intake, StoredIntake


class Reading:
    def __init__(
        self, request: StoredIntake, ingest: Ingest, folders: AllowedFolders, settle_seconds: float
    ) -> None:
        self.asked, self.tally = request.intake, Tally()
        self._path, self._folders, self._service = os.fsdecode(request.path), folders, ingest
        self._ingest = replace(ingest, note=self._note, warn=self._warn, fail=self._fail)
        self._watcher = None
        if self.asked.kind == Intake.WATCHED_FOLDER:
            self._watcher = WatchedFolder(self._path, self._take, settle_seconds)
        self.stopping = self._watcher.stopping if self._watcher else threading.Event()
        # A watched folder is always open to more files, so nothing waits for it.
        self.has_sent_pictures = self._watcher is not None

    @property
    def activity(self) -> str:
        """Says what it does between files."""
        if self._watcher:
            return self._watcher.problem or "watching"
        return "indexing the last shots" if self.has_sent_pictures else "starting"

    def run(self, on_pictures_sent: Callable[[], None]) -> None:
        """Returns once the pictures and text are sent. It raises only the service's own errors."""
        try:
            with confined(self._folders.check):
                self._folders.check(Path(self._path))
                self._watcher.run() if self._watcher else self._read()
        except BadInputError as error:
            self._fail(str(error))
        except ShotsiftError:
            raise
        except Exception as error:
            # Requests outlast a restart, so one that ended the service would do so for ever.
            logging.getLogger(__name__).exception("a request failed")
            self.tally.give_up()
            self._fail(f"{self._path}: reading failed with {type(error).__name__}")
        finally:
            self.tally.end()
            self.has_sent_pictures = True
            on_pictures_sent()
        self._ingest.text.wait(self.stopping)

    def _read(self) -> None:
        found = discover([self._path])
        for error in found.errors:
            self._fail(str(error))
        for playlist in found.channel_lists:
            self._fail(f"{playlist}: it names feeds; add each by its address")
        self._take(found.videos, self.stopping)

    def _take(self, paths: list[Path], stopping: threading.Event) -> None:
        asked, tally = self.asked, self.tally
        batch = Batch(
            paths,
            asked.channel,
            asked.aired_at.ToDatetime(UTC) if asked.HasField("aired_at") else None,
            programme=asked.programme,
            name_pattern=asked.name_pattern,
            name_zone=asked.name_zone,
            is_watched=self._watcher is not None,
        )
        tally.begin(paths)
        self._ingest.files(
            batch, stopping, on_start=self._start, on_shot=tally.count, on_failure=tally.give_up
        )
        tally.end()

    def _start(self, job: Job) -> None:
        check_playlist(job.path)
        if self._ingest.expiry.would_remove(job):
            raise BadInputError(
                f"{job.path}: with that channel and air time, retention would remove shots that "
                "are indexed; only the operator can make that correction"
            )
        self.tally.start(job)

    def _note(self, message: str) -> None:
        self.tally.note(message)
        self._service.note(message)

    def _warn(self, message: str) -> None:
        self.tally.note(message)
        self._service.warn(message)

    def _fail(self, message: str) -> None:
        """It is the request that fails, so the service only logs a warning."""
        self.tally.fail(message)
        self._service.warn(message)
