"""Reads the text on an excerpt's screens, and gives each shot its lines."""

import io
from bisect import bisect_left
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from itertools import chain, pairwise

import numpy as np
from PIL import Image

from shotsift.core.errors import BadInputError
from shotsift.core.limits import MAX_SCREEN_LINES_PER_SHOT, MAX_SCREEN_PIXELS
from shotsift.core.records import is_below
from shotsift.extractor.screen_lines import Line
from shotsift.extractor.screen_pixels import Still
from shotsift.extractor.screen_tracker import LineTracker
from shotsift.models.text_reader import TextReader
from shotsift.v1.pipeline_pb2 import Excerpt, Screen
from shotsift.v1.records_pb2 import TEXT_KIND_SCREEN, Box, Caption, Shot

TRACK = "screen"
# Each takes about a megabyte.
_SOURCES_KEPT = 64
_TOUCH_SECONDS = 0.05
# A screen that stands for this long was seen not to change.
_STANDING_SECONDS = 1.5
# Another segmenter may send larger screens than this one does.
_MOST_PIXELS, _LONGEST_SIDE = 4 * MAX_SCREEN_PIXELS, 8192

# A line, and the width and height of its screens.
_Placed = tuple[Line, tuple[int, int]]


class ScreenReader:
    """Remembers where each source's last excerpt ended, to go on from there. Not thread-safe."""

    def __init__(self, threads: int) -> None:
        self._reader = TextReader(threads)
        self._trackers: OrderedDict[str, tuple[float, LineTracker]] = OrderedDict()

    def __call__(self, excerpt: Excerpt) -> list[list[Caption]]:
        """Returns each shot's lines. Raises BadInputError for a screen that cannot be decoded."""
        shots = [scores.shot for scores in excerpt.shots]
        screens = sorted({s.seconds: s for s in excerpt.screens}.values(), key=lambda s: s.seconds)
        if not shots or not screens:
            return [[] for _ in shots]
        ended, tracker = self._trackers.pop(excerpt.source.source_id, (0.0, None))
        if abs(shots[0].start_seconds - ended) > _TOUCH_SECONDS:
            tracker = None
        times, end = [screen.seconds for screen in screens], max(s.end_seconds for s in shots)
        firsts = {bisect_left(times, shot.start_seconds) for shot in shots}
        trackers = [tracker] if tracker else []
        for at, (still, later) in enumerate(_with_next(screens, end)):
            if not trackers or trackers[-1].size != (still.width, still.height):
                trackers.append(LineTracker(self._reader, still.width, still.height))
            trackers[-1].add(still, later, starts_shot=at in firsts)
        lines = [(line, each.size) for each in trackers for line in each.lines]
        captions = [_captions(shot, times, lines) for shot in shots]
        trackers[-1].settle()
        self._trackers[excerpt.source.source_id] = end, trackers[-1]
        if len(self._trackers) > _SOURCES_KEPT:
            self._trackers.popitem(last=False)
        return captions


def _with_next(screens: Sequence[Screen], end: float) -> Iterator[tuple[Still, Still | None]]:
    """Yields each screen with how the picture looks a second later, if that is known."""
    for still, later in pairwise(chain(map(_decode, screens), [None])):
        assert still
        if (later.seconds if later else end) - still.seconds > _STANDING_SECONDS:
            yield still, still
        else:
            yield still, later if later and later.rgb.shape == still.rgb.shape else None


def _decode(screen: Screen) -> Still:
    try:
        image = Image.open(io.BytesIO(screen.jpeg), formats=["JPEG"])
        if image.width * image.height > _MOST_PIXELS or max(image.size) > _LONGEST_SIDE:
            raise BadInputError(f"a screen is {image.width} x {image.height}, which is too large")
        # Converting would copy even a picture that is RGB already.
        rgb = image if image.mode == "RGB" else image.convert("RGB")
        return Still(np.asarray(rgb), screen.seconds)
    except (OSError, Image.DecompressionBombError) as error:
        raise BadInputError(f"a screen is not a readable JPEG picture: {error}") from error


def _captions(shot: Shot, times: list[float], lines: list[_Placed]) -> list[Caption]:
    inside = times[bisect_left(times, shot.start_seconds) : bisect_left(times, shot.end_seconds)]
    # The first screen stands for the shot from its start, and each one until the next.
    edges = [shot.start_seconds, *inside[1:], shot.end_seconds]
    captions = {}
    for line, (width, height) in lines:
        first = bisect_left(inside, line.first_seconds)
        last = bisect_left(inside, line.last_seconds + 1e-9)
        if first < last and any(map(str.isalnum, line.text)):
            left, top, right, bottom, _ = line.box
            captions[line] = Caption(
                start_seconds=edges[first],
                end_seconds=edges[last],
                text=line.text,
                track=TRACK,
                kind=TEXT_KIND_SCREEN,
                place=Box(
                    left=left / width, top=top / height, right=right / width, bottom=bottom / height
                ),
            )

    def worth(line: Line) -> float:
        seconds = captions[line].end_seconds - captions[line].start_seconds
        return seconds * min(line.box.width, line.box.height)

    kept = sorted(captions, key=worth, reverse=True)[:MAX_SCREEN_LINES_PER_SHOT]
    return _in_blocks([captions[line] for line in captions if line in kept])


def _in_blocks(captions: list[Caption]) -> list[Caption]:
    """Orders lines by their start, except that those of a block are together, from the top."""
    blocks: list[list[Caption]] = []
    for caption in sorted(captions, key=lambda caption: caption.place.top):
        block = next((block for block in blocks if is_below(caption, block[-1])), None)
        if block is None:
            blocks.append(block := [])
        block.append(caption)
    blocks.sort(key=lambda block: min(caption.start_seconds for caption in block))
    return [caption for block in blocks for caption in block]
