"""Runs files, live channels and watched folders into the topics, in either mode."""

import threading
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from shotsift.app.storage import open_lease_store
from shotsift.config.groups import LiveSettings
from shotsift.core.channels import Channel
from shotsift.core.records import TEXT_EXTRACTORS
from shotsift.index.joined import part_on
from shotsift.index.snapshot import Snapshot
from shotsift.ingest.batch import Batch
from shotsift.ingest.files import Ingest
from shotsift.ingest.requests.feeds import with_requested_feeds
from shotsift.ingest.requests.runner import RequestRunner
from shotsift.runtime.threads import run_together
from shotsift.segmenter.live.excerpt_queue import ExcerptQueue
from shotsift.segmenter.live.footage_writer import FootageWriter
from shotsift.segmenter.live.manager import ChannelManager, Dependencies, LiveOptions
from shotsift.segmenter.live.text import TextOutputs


@dataclass(frozen=True)
class LiveSources:
    channels: Callable[[], Sequence[Channel]]
    # Whether to keep running with no channels, since a channel list may gain some.
    for_ever: bool
    takes_requests: bool = False


def with_requests(live: LiveSources | None, settings: LiveSettings) -> LiveSources | None:
    """Adds what is asked for through the API, if the settings allow anything."""
    if not (settings.allow_folders or settings.allow_hosts):
        return live
    return replace(live or LiveSources(tuple, True), for_ever=True, takes_requests=True)


def run_intake(
    settings: LiveSettings,
    take_files: Callable[[], None],
    live: LiveSources | None,
    ingest: Ingest,
    stopping: threading.Event,
    abort: Callable[[], None],
    shard_on: Callable[[str], Snapshot] | None = None,
) -> None:
    """Returns once the files and the channels have ended, and their text has been sent.

    In a spread index, `shard_on` gives the shard that has a channel.
    """
    shard_on = shard_on or (lambda channel: part_on(channel, ingest.snapshot()))
    intake = {"files": take_files}
    if live:
        intake["live"] = partial(_run_live, settings, live, ingest, stopping, shard_on)

    def run_pictures() -> None:
        try:
            run_together(intake, abort)
        finally:
            ingest.text.close()

    text = {TEXT_EXTRACTORS[kind]: partial(ingest.text.run, kind) for kind in ingest.text.outputs}
    run_together({"pictures": run_pictures, **text}, abort)


def _run_live(
    settings: LiveSettings,
    live: LiveSources,
    ingest: Ingest,
    stopping: threading.Event,
    shard_on: Callable[[str], Snapshot],
) -> None:
    def take_files(channel: Channel, paths: list[Path], stopping: threading.Event) -> None:
        # A folder that has no channel of its own goes by its path.
        name = "" if channel.name == channel.source else channel.name
        batch = Batch(
            paths,
            name,
            programme=channel.programme,
            is_watched=True,
            name_pattern=channel.name_pattern,
            name_zone=channel.name_zone,
        )
        ingest.files(batch, stopping)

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
    outputs = ingest.text.outputs
    text = TextOutputs(settings, {kind: ExcerptQueue() for kind in outputs})
    with open_lease_store(settings, create=True) as lease_store, closing(footage):
        deps = Dependencies(
            lease_store, shard_on, take_files, ingest.warn, ingest.lifecycle, footage, text
        )
        channels, allowance, others = live.channels, settings.allowance(), {}
        if live.takes_requests and settings.allow_hosts:
            retry = ingest.lifecycle.retry
            channels = partial(
                retry, partial(with_requested_feeds, live.channels, lease_store, allowance.hosts)
            )
        if live.takes_requests and settings.allow_folders:
            runner = RequestRunner(settings, lease_store, ingest, allowance.folders)
            others["requests"] = partial(runner.run, stopping)
        manager = ChannelManager(channels, options, deps)

        def run_channels() -> None:
            try:
                manager.run(ingest.output, stopping, for_ever=live.for_ever)
            finally:
                for queue in text.queues.values():
                    queue.close()

        senders = {
            f"live {TEXT_EXTRACTORS[kind]}": partial(queue.run, outputs[kind])
            for kind, queue in text.queues.items()
        }
        run_together({"channels": run_channels, **senders, **others}, stopping.set)
    for failure in manager.failures:
        ingest.fail(failure)
