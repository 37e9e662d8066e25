"""Runs the channels that this segmenter holds, each in a thread of its own."""

import math
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from shotsift.bus.interface import Producer
from shotsift.core.channels import Channel
from shotsift.core.deadline import lock_timeout
from shotsift.core.errors import ShotsiftError, StoppedError
from shotsift.index.snapshot import Snapshot
from shotsift.media.decoding import Decoding
from shotsift.runtime.lifecycle import Lifecycle
from shotsift.runtime.supervisor import fatal_errors
from shotsift.segmenter.live.feed import Feed
from shotsift.segmenter.live.folder import WatchedFolder
from shotsift.segmenter.live.footage_writer import FootageWriter
from shotsift.segmenter.live.leases import Leases
from shotsift.segmenter.live.recorder import Recorder
from shotsift.segmenter.live.resuming import resumed
from shotsift.segmenter.live.send_queue import SendQueue
from shotsift.segmenter.live.text import TextOutputs
from shotsift.segmenter.messages import Sampling
from shotsift.storage.lease_store import LeaseStore
from shotsift.v1.storage_pb2 import ChannelState

# After a stop: for a feed to end its last shot, and for all that is queued to be sent.
_GRACE_SECONDS = 8
_DRAIN_SECONDS = 20
# Timeouts for the steps of winding up.
_SUPERVISOR_SECONDS = 1
_LAST_SEND_SECONDS = 5
_RESIGN_SECONDS = 4


@dataclass(frozen=True)
class LiveOptions:
    sampling: Sampling
    decoding: Decoding
    lease_seconds: float
    stall_seconds: float
    settle_seconds: float
    queue_shots: int


@dataclass(frozen=True)
class Dependencies:
    """What a manager uses. `take_files` segments a folder's files until its event is set."""

    lease_store: LeaseStore
    # Gives the shard that has a channel.
    snapshot: Callable[[str], Snapshot]
    take_files: Callable[[Channel, list[Path], threading.Event], None]
    warn: Callable[[str], None]
    lifecycle: Lifecycle
    footage: FootageWriter
    text: TextOutputs


@dataclass
class _Running:
    channel: Channel
    reader: Feed | WatchedFolder
    thread: threading.Thread
    stop_by: float = math.inf

    def stop(self) -> None:
        self.reader.stopping.set()
        self.stop_by = min(self.stop_by, time.monotonic() + _GRACE_SECONDS)

    def abandon(self) -> None:
        """Stops the reader, and takes no more shots from it."""
        self.stop()
        for recorder in self.reader.recorders.values() if isinstance(self.reader, Feed) else ():
            recorder.is_abandoned = True

    def has_finished(self) -> bool:
        """Returns whether the reader has ended. One that is stuck in FFmpeg is abandoned."""
        if isinstance(self.reader, Feed) and time.monotonic() > self.stop_by:
            self.abandon()
            return True
        return not self.thread.is_alive()


class ChannelManager:
    def __init__(
        self, channels: Callable[[], Sequence[Channel]], options: LiveOptions, deps: Dependencies
    ) -> None:
        self._channels, self._options, self._deps = channels, options, deps
        self._leases = Leases(deps.lease_store, options.lease_seconds)
        self._send_queue = SendQueue(
            deps.lease_store, self._leases, deps.lifecycle, options.queue_shots
        )
        self._running: dict[str, _Running] = {}
        self._ended: set[Channel] = set()
        self._shed_reported: dict[Recorder, int] = {}
        self._errors: list[BaseException] = []
        self._ending = threading.Event()
        self.failures: list[str] = []

    def run(self, output: Producer, stopping: threading.Event, *, for_ever: bool) -> None:
        """Runs until `stopping` is set or the channels have ended, then sends what is queued.

        If any of its threads fails, it sets `stopping` and raises that error. However it ends, it
        gives up its leases and warns of the shots that it could not send.
        """
        supervisor = self._spawn("channels", partial(self._supervise, stopping, for_ever))
        sender = self._spawn("sender", partial(self._send_queue.run, output))
        drain_by = math.inf
        try:
            while supervisor.is_alive() and sender.is_alive() and time.monotonic() < drain_by:
                if self._ending.wait(0.05):
                    break
                if stopping.is_set():
                    drain_by = min(drain_by, time.monotonic() + _DRAIN_SECONDS)
        finally:
            self._ending.set()
            if self._errors:
                stopping.set()
            self._wind_up(supervisor, sender, drain_by)
        if self._errors:
            raise self._errors[0]

    def _spawn(self, name: str, work: Callable[[], None]) -> threading.Thread:
        def guarded() -> None:
            try:
                with fatal_errors():
                    work()
            except StoppedError:
                pass
            except BaseException as error:
                self._errors.append(error)
                self._ending.set()

        thread = threading.Thread(target=guarded, name=name, daemon=True)
        thread.start()
        return thread

    def _supervise(self, stopping: threading.Event, for_ever: bool) -> None:
        lifecycle = self._deps.lifecycle
        while True:
            listed = () if stopping.is_set() else self._channels()
            wanted = {channel.name: channel for channel in listed if channel not in self._ended}
            lifecycle.retry(partial(self._round, wanted))
            lifecycle.working()
            ending = stopping.is_set() or not (wanted or for_ever)
            if ending and not self._running:
                return
            time.sleep(0.05) if ending else stopping.wait(self._leases.round_seconds)

    def _wind_up(
        self, supervisor: threading.Thread, sender: threading.Thread, drain_by: float
    ) -> None:
        """Ends the threads and gives up the leases, with timeouts since any thread may be stuck."""
        supervisor.join(_SUPERVISOR_SECONDS)
        for running in list(self._running.values()):
            running.abandon()
        self._send_queue.close()
        sender.join(min(_LAST_SEND_SECONDS, drain_by - time.monotonic()))
        if unsent := self._send_queue.abandon():
            self._deps.warn(f"{unsent:,} live shots could not be sent, and will show as a gap")
        resigned = threading.Event()
        self._spawn("resignation", partial(self._resign, resigned)).join(_RESIGN_SECONDS)
        if not resigned.is_set():
            self._deps.warn(
                "the channels' leases could not be given up, "
                f"and will run out in {self._options.lease_seconds:g} s"
            )

    def _resign(self, resigned: threading.Event) -> None:
        with suppress(ShotsiftError), lock_timeout(_RESIGN_SECONDS / 2):
            if self._running:
                self._report(set(self._running))
            self._leases.resign()
            resigned.set()

    def _round(self, wanted: dict[str, Channel]) -> None:
        if self._ending.is_set():
            raise StoppedError
        # Dead threads first: whatever they queued is then seen in the send queue.
        dead = {name for name, running in self._running.items() if running.has_finished()}
        done = dead - self._send_queue.leases_in_use()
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
            if not self._ending.is_set():
                self._start(wanted[name])

    def _start(self, channel: Channel) -> None:
        options, deps = self._options, self._deps
        reader = (
            WatchedFolder(channel.source, partial(deps.take_files, channel), options.settle_seconds)
            if channel.is_folder
            else Feed(
                channel,
                partial(self._recorder, channel),
                options.stall_seconds,
                options.decoding,
                deps.warn,
            )
        )
        thread = self._spawn(f"channel {channel.name}", reader.run)
        self._running[channel.name] = _Running(channel, reader, thread)

    def _recorder(self, channel: Channel, name: str) -> Recorder:
        retry = self._deps.lifecycle.retry
        progress = retry(self._deps.lease_store.states).get(name, ChannelState()).progress
        stored, snapshot = progress, self._deps.snapshot
        progress = retry(lambda: resumed(stored, snapshot(name).live_sources.get(name, ())))
        deps = self._deps
        return Recorder(
            channel.name,
            name,
            channel.shown,
            progress,
            self._send_queue,
            self._options.sampling,
            deps.footage,
            deps.text,
            deps.warn,
        )

    def _report(self, done: set[str]) -> None:
        """Tells `status` how each channel is doing."""
        shed = {}
        with self._deps.lease_store.edit() as (entries, changes):
            for lease, running in list(self._running.items()):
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
