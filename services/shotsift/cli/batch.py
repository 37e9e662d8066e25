"""Turns a command's sources and options into a batch of files."""

from argparse import Namespace
from collections.abc import Callable, Sequence
from pathlib import Path

from shotsift.app.ingest import Batch
from shotsift.cli.text import printable
from shotsift.core.errors import BadInputError
from shotsift.media.discovery import discover
from shotsift.segmenter.spans import ShotList, find_shot_list, read_shot_list

Report = Callable[[str], None]


def make_batch(arguments: Namespace, warn: Report, fail: Report) -> Batch:
    found = discover(arguments.sources)
    for error in found.errors:
        fail(str(error))
    if found.skipped:
        warn(
            f"files passed over for not having a video's suffix: {len(found.skipped)}, "
            f"such as {found.skipped[0]}; name a file to index it anyway"
        )
    if arguments.aired_at and len(found.videos) > 1:
        raise BadInputError(f"--aired-at is for one file, and there are {len(found.videos)}")
    lists = _shot_lists(arguments.shots, found.videos, fail) if arguments.shots else {}
    paths = list(lists) if arguments.shots else found.videos
    return Batch(paths, printable(arguments.channel.strip()), arguments.aired_at, lists)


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
