"""Runs live channels and watched folders into the frames topic, in either mode."""

import threading
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from shotsift.app.storage import open_lease_store
from shotsift.config.groups import LiveSettings
from shotsift.core.channels import Channel
from shotsift.ingest.files import Batch, Ingest
from shotsift.segmenter.live.footage_writer import FootageWriter
from shotsift.segmenter.live.manager import ChannelManager, Dependencies, LiveOptions


@dataclass(frozen=True)
class LiveSources:
    channels: Callable[[], Sequence[Channel]]
    # Whether to keep running with no channels, since a channel list may gain some.
    for_ever: bool


def run_live(
    settings: LiveSettings, live: LiveSources, ingest: Ingest, stopping: threading.Event
) -> None:
    def take_files(channel: Channel, paths: list[Path], stopping: threading.Event) -> None:
        # A folder that has no channel of its own goes by its path.
        name = "" if channel.name == channel.source else channel.name
        ingest.files(Batch(paths, name, programme=channel.programme, is_watched=True), stopping)

    options = LiveOptions(
        ingest.sampling,
        ingest.decoding,
        settings.lease_seconds,
        settings.stall_seconds,
        settings.settle_seconds,
        settings.live_queue,
    )
    footage = FootageWriter(
        ingest.store,
        ingest.warn,
        keep_frames=settings.keep_frames,
        record_hours=settings.record_hours,
    )
    with open_lease_store(settings, create=True) as lease_store, closing(footage):
        deps = Dependencies(
            lease_store, ingest.snapshot, take_files, ingest.warn, ingest.lifecycle, footage
        )
        manager = ChannelManager(live.channels, options, deps)
        manager.run(ingest.output, stopping, for_ever=live.for_ever)
    for failure in manager.failures:
        ingest.fail(failure)
