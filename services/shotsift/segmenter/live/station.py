"""Runs the channels that this segmenter holds, each in a thread of its own."""

import math
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from shotsift.bus.interface import Producer
from shotsift.core.channels import Channel
from shotsift.core.errors import StoppedError
from shotsift.core.records import aired_until_micros
from shotsift.index.roster import Roster
from shotsift.index.snapshot import Snapshot
from shotsift.media.decoding import Decoding
from shotsift.runtime.crew import run_together
from shotsift.runtime.lifecycle import Lifecycle
from shotsift.segmenter.live.archive import Archive
from shotsift.segmenter.live.feed import Feed
from shotsift.segmenter.live.folder import WatchedFolder
from shotsift.segmenter.live.leases import Leases
from shotsift.segmenter.live.outbox import Outbox
from shotsift.segmenter.live.recorder import Recorder
from shotsift.segmenter.messages import Sampling
from shotsift.v1.storage_pb2 import ChannelState

_GRACE_SECONDS = 8


@dataclass(frozen=True)
class LiveOptions:
    sampling: Sampling
    decoding: Decoding
    lease_seconds: float
    stall_seconds: float
    settle_seconds: float
    queue_shots: int


@dataclass(frozen=True)
class Surroundings:
    """`take_files` segments a watched folder's files under a channel, until the event is set."""

    roster: Roster
    snapshot: Callable[[], Snapshot]
    take_files: Callable[[Channel, list[Path], threading.Event], None]
    warn: Callable[[str], None]
    lifecycle: Lifecycle
    archive: Archive


@dataclass
class _Running:
    channel: Channel
    reader: Feed | WatchedFolder
    thread: threading.Thread
    stop_by: float = math.inf

    def stop(self) -> None:
        self.reader.stopping.set()
        self.stop_by = min(self.stop_by, time.monotonic() + _GRACE_SECONDS)

    def has_finished(self) -> bool:
        """A feed that is blocked inside FFmpeg cannot be woken, so it is left behind."""
        if isinstance(self.reader, Feed) and time.monotonic() > self.stop_by:
            for recorder in self.reader.recorders.values():
                recorder.is_abandoned = True
            return True
        return not self.thread.is_alive()


class Station:
    def __init__(
        self, channels: Callable[[], Sequence[Channel]], options: LiveOptions, around: Surroundings
    ) -> None:
        self._channels, self._options, self._around = channels, options, around
        self._leases = Leases(around.roster, options.lease_seconds)
        self._outbox = Outbox(around.roster, self._leases, around.lifecycle, options.queue_shots)
        self._running: dict[str, _Running] = {}
        self._ended: set[Channel] = set()
        self._shed_reported: dict[Recorder, int] = {}
        self._errors: list[BaseException] = []
        self.failures: list[str] = []

    def run(self, output: Producer, stopping: threading.Event, *, for_ever: bool) -> None:
        """Until `stopping` is set or the channels have ended. Then it sends what is queued."""

        def abort() -> None:
            stopping.set()
            self._errors.append(StoppedError())

        services: dict[str, Callable[[], None]] = {
            "channels": partial(self._supervise, stopping, for_ever),
            "outbox": partial(self._outbox.run, output),
        }
        run_together(services, abort)

    def _supervise(self, stopping: threading.Event, for_ever: bool) -> None:
        lifecycle = self._around.lifecycle
        try:
            while not self._errors:
                listed = () if stopping.is_set() else self._channels()
                wanted = {channel.name: channel for channel in listed if channel not in self._ended}
                lifecycle.persist(partial(self._round, wanted))
                lifecycle.working()
                ending = stopping.is_set() or not (wanted or for_ever)
                if ending and not self._running:
                    lifecycle.persist(self._leases.resign)
                    return
                time.sleep(0.05) if ending else stopping.wait(self._leases.round_seconds)
            raise self._errors[0]
        finally:
            for running in self._running.values():
                running.reader.stopping.set()
            self._outbox.close()

    def _round(self, wanted: dict[str, Channel]) -> None:
        # Dead threads first: whatever they queued is then seen in the outbox.
        dead = {name for name, running in self._running.items() if running.has_finished()}
        done = dead - self._outbox.leases_in_use()
        self._report(done)
        for running in map(self._running.pop, done):
            if not running.reader.stopping.is_set():
                self._ended.add(running.channel)
                wanted.pop(running.channel.name, None)
                if running.reader.problem:
                    self.failures.append(f"{running.channel.name}: {running.reader.problem}")
        held = self._leases.round(wanted.keys(), self._running.keys())
        for name, running in self._running.items():
            if name not in held or running.channel != wanted[name]:
                running.stop()
        for name in held - self._running.keys():
            self._start(wanted[name])

    def _start(self, channel: Channel) -> None:
        options, around = self._options, self._around
        reader = (
            WatchedFolder(
                channel.source, partial(around.take_files, channel), options.settle_seconds
            )
            if channel.is_folder
            else Feed(
                channel,
                partial(self._recorder, channel),
                options.stall_seconds,
                options.decoding,
                around.warn,
            )
        )

        def read() -> None:
            try:
                reader.run()
            except StoppedError:
                pass
            except BaseException as error:
                self._errors.append(error)

        self._running[channel.name] = _Running(
            channel, reader, threading.Thread(target=read, daemon=True)
        )
        self._running[channel.name].thread.start()

    def _recorder(self, channel: Channel, name: str) -> Recorder:
        persist = self._around.lifecycle.persist
        progress = persist(self._around.roster.states).get(name, ChannelState()).progress
        # The index knows too, should the roster have been lost.
        stretches = persist(self._around.snapshot).live_sources.get(name, ())
        ends = (aired_until_micros(source) / 1e6 for source in stretches)
        progress.aired_until = max([progress.aired_until, *ends])
        sampling, archive = self._options.sampling, self._around.archive
        return Recorder(
            channel.name, name, channel.shown, progress, self._outbox, sampling, archive
        )

    def _report(self, done: set[str]) -> None:
        """Tells `status` how each channel is doing."""
        shed = {}
        with self._around.roster.edit() as (entries, changes):
            for lease, running in self._running.items():
                if not self._leases.holds(entries, lease):
                    continue
                reader = running.reader
                recorders = reader.recorders if isinstance(reader, Feed) else {}
                # A multiplex that is read as its programmes is no channel itself.
                for name in recorders.keys() - {lease} or [lease]:
                    key, recorder = f"state/{name}", recorders.get(name)
                    state = ChannelState.FromString(entries.get(key, b""))
                    idle = "watching" if running.channel.is_folder else "connecting"
                    state.state = (
                        "on air" if recorder and recorder.is_on_air else reader.problem or idle
                    )
                    state.address = running.channel.shown
                    state.held_until = (
                        0 if lease in done else time.time() + self._options.lease_seconds
                    )
                    if recorder:
                        shed[recorder] = recorder.shed_shots
                        state.shed_shots += shed[recorder] - self._shed_reported.get(recorder, 0)
                    if recorder and lease in done and not recorder.is_abandoned:
                        state.progress.CopyFrom(recorder.progress)
                    changes[key] = state.SerializeToString()
        self._shed_reported = shed
