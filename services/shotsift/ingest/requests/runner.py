"""Takes this segmenter's share of the requests for files and folders, and reports on them."""

import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from dataclasses import dataclass, field

from shotsift.config.groups import LiveSettings
from shotsift.core.allowed_folders import AllowedFolders
from shotsift.core.deadline import lock_timeout
from shotsift.core.errors import ShotsiftError, StoppedError
from shotsift.index.view import PlanningView
from shotsift.ingest.files import Ingest
from shotsift.ingest.requests.reading import Reading
from shotsift.segmenter.live.leases import Leases
from shotsift.storage.lease_store import LeaseStore
from shotsift.storage.request_store import editing_requests, is_open, read_requests
from shotsift.v1.intake_pb2 import Intake, StoredIntake

# Pictures are read for one request at a time. This many may still wait for their text to be sent.
_MAX_THREADS = 32
# How long a stopped request waits for the shots that it sent, so that an erasure finds them all.
_LAST_SHOTS_SECONDS = 60
_WIND_UP_SECONDS = 4


@dataclass
class _Running:
    reading: Reading
    ended: Future[None] = field(default_factory=Future)
    let_go_at: float = math.inf

    def run(self, wake: Callable[[], None]) -> None:
        try:
            with suppress(StoppedError):
                self.reading.run(wake)
            self.ended.set_result(None)
        except BaseException as error:
            self.ended.set_exception(error)

    def stop(self) -> None:
        self.reading.stopping.set()
        self.let_go_at = min(self.let_go_at, time.monotonic() + _LAST_SHOTS_SECONDS)

    def has_finished(self, snapshot: PlanningView) -> bool:
        has_ended, tally = self.ended.done(), self.reading.tally
        is_stored = tally.is_stored(snapshot)
        if has_ended:
            self.ended.result()
        if self.reading.stopping.is_set():
            is_late = time.monotonic() > self.let_go_at
            return is_late or (has_ended and not tally.has_shots_on_the_way(snapshot))
        return has_ended and is_stored


class RequestRunner:
    """A request ends only once its shots are stored, so after a crash another takes it up."""

    def __init__(
        self, settings: LiveSettings, store: LeaseStore, ingest: Ingest, folders: AllowedFolders
    ) -> None:
        self._settings, self._store, self._ingest, self._folders = settings, store, ingest, folders
        self._leases = Leases(store, settings.lease_seconds)
        self._running: dict[str, _Running] = {}
        self._wake = threading.Event()

    def run(self, stopping: threading.Event) -> None:
        try:
            while not stopping.is_set():
                self._wake.clear()
                self._ingest.lifecycle.retry(self._round)
                self._wake.wait(min(self._leases.round_seconds, 1))
        finally:
            for running in self._running.values():
                running.stop()
            wait([running.ended for running in self._running.values()], _WIND_UP_SECONDS)
            with suppress(ShotsiftError), lock_timeout(_WIND_UP_SECONDS):
                with editing_requests(self._store) as requests:
                    for request in requests.values():
                        if _lease(request.intake) in self._running:
                            request.held_until = 0
                self._leases.resign()

    def _round(self) -> None:
        was_busy = bool(self._running)
        if was_busy:
            self._report()
        wanted = {
            _lease(request.intake): request
            for request in read_requests(self._store).values()
            if is_open(request) and request.intake.kind != Intake.FEED
        }
        if not (wanted or was_busy):
            return
        held = self._leases.round(wanted.keys(), self._running.keys())
        for lease in self._running.keys() - held:
            self._running[lease].stop()
        for lease in sorted(held - self._running.keys()):
            if wanted[lease].intake.kind == Intake.WATCHED_FOLDER or self._has_room():
                self._start(lease, wanted[lease])

    def _has_room(self) -> bool:
        busy = [each.reading for each in self._running.values() if not each.ended.done()]
        files = [reading for reading in busy if reading.asked.kind == Intake.FILES]
        return len(files) < _MAX_THREADS and all(reading.has_sent_pictures for reading in files)

    def _start(self, lease: str, request: StoredIntake) -> None:
        with editing_requests(self._store) as requests:
            stored = requests.get(request.intake.id)
            if not (stored and is_open(stored) and _lease(stored.intake) == lease):
                return
            stored.held_until = time.time() + self._settings.lease_seconds
        reading = Reading(request, self._ingest, self._folders, self._settings.settle_seconds)
        running = self._running[lease] = _Running(reading)
        threading.Thread(target=running.run, args=[self._wake.set], name=lease, daemon=True).start()

    def _report(self) -> None:
        snapshot = self._ingest.snapshot()
        finished = {lease for lease, each in self._running.items() if each.has_finished(snapshot)}
        with editing_requests(self._store) as requests:
            for lease, running in self._running.items():
                reading, stored = running.reading, requests.get(running.reading.asked.id)
                if not stored or _lease(stored.intake) != lease:
                    continue
                is_over = lease in finished
                stored.held_until = 0 if is_over else time.time() + self._settings.lease_seconds
                if is_open(stored) and reading.stopping.is_set():
                    continue  # Another segmenter takes it over.
                reading.tally.describe(stored.intake, snapshot, reading.activity)
                if is_open(stored) and is_over:
                    stored.intake.state = Intake.FAILED if reading.tally.failures else Intake.DONE
        for lease in finished:
            del self._running[lease]


def _lease(intake: Intake) -> str:
    """These sort in the order of asking, and a request that is made again gets a new one."""
    return f"request {intake.asked_at.ToMicroseconds():020} {intake.id}"
