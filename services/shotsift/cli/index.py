"""shotsift index"""

from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from shotsift.app.encoders import DefaultScorer
from shotsift.app.pipeline import Batch, Pipeline
from shotsift.app.settings import Settings
from shotsift.cli.reporter import Reporter
from shotsift.cli.text import printable
from shotsift.core.cores import CoreBudget
from shotsift.core.errors import BadInputError
from shotsift.media.discovery import discover
from shotsift.segmenter.spans import ShotList, find_shot_list, read_shot_list


def run(arguments: Namespace, settings: Settings) -> int:
    with Reporter() as reporter:
        make_pipeline(settings, reporter).run(make_batch(arguments, reporter))
    return 1 if reporter.failures else 0


def make_pipeline(settings: Settings, reporter: Reporter) -> Pipeline:
    cores = CoreBudget(settings.threads)
    return Pipeline(settings, DefaultScorer(settings, cores), cores, reporter)


def make_batch(arguments: Namespace, reporter: Reporter) -> Batch:
    found = discover(arguments.sources)
    for error in found.errors:
        reporter.fail(str(error))
    if found.skipped:
        reporter.warn(
            f"files passed over for not having a video's suffix: {len(found.skipped)}, "
            f"such as {found.skipped[0]}; name a file to index it anyway"
        )
    if arguments.aired_at and len(found.videos) > 1:
        raise BadInputError(f"--aired-at is for one file, and there are {len(found.videos)}")
    lists = _shot_lists(arguments.shots, found.videos, reporter) if arguments.shots else {}
    paths = list(lists) if arguments.shots else found.videos
    return Batch(paths, printable(arguments.channel.strip()), arguments.aired_at, lists)


def _shot_lists(place: Path, videos: Sequence[Path], reporter: Reporter) -> dict[Path, ShotList]:
    if not place.is_dir() and len(videos) > 1:
        raise BadInputError(f"{place} is for one video; for {len(videos)}, give a folder of lists")
    lists = {}
    for video in videos:
        try:
            lists[video] = read_shot_list(find_shot_list(place, video) if place.is_dir() else place)
        except BadInputError as error:
            reporter.fail(str(error))
    return lists
