"""Turns a command's sources and options into a batch of files, and live channels."""

import os
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from shotsift.app.intake import LiveSources
from shotsift.cli.options import named_path
from shotsift.cli.text import printable
from shotsift.config.channel_list import ChannelList
from shotsift.config.groups import LiveSettings
from shotsift.config.settings import config_file
from shotsift.core.channels import STANDARD_INPUT, Channel, default_name, is_feed, shown_address
from shotsift.core.errors import BadInputError
from shotsift.ingest.batch import Batch
from shotsift.ingest.notes import Report
from shotsift.media.captions.sidecars import find_sidecars
from shotsift.media.discovery import discover
from shotsift.segmenter.spans import ShotList, find_shot_list, read_shot_list

_USE_SERVE = "a feed has no end, so give it to shotsift serve or shotsift segmenter"


def read_sources(
    arguments: Namespace, settings: LiveSettings, warn: Report, fail: Report
) -> tuple[Batch, LiveSources | None]:
    must_end = arguments.command == "index"
    name, fixed, others = printable(arguments.channel.strip()), [], []
    for source in arguments.sources:
        try:
            if is_feed(source) and must_end and source != STANDARD_INPUT:
                raise BadInputError(f"{shown_address(source)}: {_USE_SERVE}")
            if is_feed(source):
                fallback = default_name(source)
                fixed.append(Channel(name or fallback, source, arguments.programme, may_end=True))
            elif not must_end and arguments.watch and named_path(source).is_dir():
                folder = str(Path(source).resolve())
                fixed.append(Channel(name or folder, folder, arguments.programme))
            else:
                others.append(source)
        except BadInputError as error:
            fail(str(error))
    if name and len(fixed) > 1:
        raise BadInputError(
            "--channel names one feed or watched folder; for more, use a channel list"
        )

    found = discover(others)
    for problem in found.errors:
        fail(str(problem))
    if skipped := _passed_over(found.skipped, found.videos):
        warn(
            f"files passed over for not having a video's suffix: {len(skipped)}, "
            f"such as {skipped[0]}; name a file to index it anyway"
        )
    if (arguments.aired_at or arguments.shots) and fixed:
        raise BadInputError("--aired-at and --shots are for files, not feeds or watched folders")
    lists = _shot_lists(arguments.shots, found.videos, fail) if arguments.shots else {}
    paths = list(lists) if arguments.shots else found.videos
    batch = Batch(paths, name, arguments.aired_at, lists, arguments.programme)

    if must_end:
        for playlist in found.channel_lists:
            fail(f"{playlist}: it names feeds; {_USE_SERVE}")
        return batch, LiveSources(lambda: fixed, for_ever=False) if fixed else None
    # The channels in the settings file are used only if the command names no source.
    own = [] if arguments.sources else [config_file(vars(arguments), os.environ)]
    files = [file for file in (*own, settings.channel_list, *found.channel_lists) if file]
    if not (fixed or files):
        return batch, None
    channels = ChannelList(fixed, files, warn)
    if not channels() and (settings.channel_list or arguments.command == "segmenter"):
        warn("no channel is listed yet")
    return batch, LiveSources(channels, for_ever=bool(files))


def _shot_lists(place: Path, videos: Sequence[Path], fail: Report) -> dict[Path, ShotList]:
    if not place.is_dir() and len(videos) > 1:
        raise BadInputError(f"{place} is for one video; for {len(videos)}, give a folder of lists")
    lists = {}
    for video in videos:
        try:
            lists[video] = read_shot_list(find_shot_list(place, video) if place.is_dir() else place)
        except BadInputError as error:
            fail(str(error))
    return lists


def _passed_over(skipped: Sequence[Path], videos: Sequence[Path]) -> list[Path]:
    """Leaves out subtitle files, which are read with their videos."""
    if not skipped:
        return []
    subtitles = {sidecar.path for video in videos for sidecar in find_sidecars(video)}
    return [path for path in skipped if path not in subtitles]
