"""Makes pictures fit for a browser: upright, progressive, with square pixels and of one size."""

from collections.abc import Iterator

import av
from av.filter import Graph
from av.video.reformatter import ColorPrimaries, ColorTrc

from shotsift.media.frame import HDR_TRANSFERS
from shotsift.media.packets import Picture

_TURNS = {1: ["transpose=cclock"], 2: ["hflip", "vflip"], 3: ["transpose=clock"]}
# As FFmpeg numbers them: BT.709, two of BT.601, and BT.2020.
_USUAL_MATRICES, _UNSPECIFIED = (1, 5, 6, 9), 2
_BT709, _BT601 = 1, 6


def fitted_size(picture: Picture, box: tuple[int, int], *, enlarge: bool) -> tuple[int, int]:
    """Returns the displayed size, scaled to fit the box. Both sides are even, as 4:2:0 needs."""
    width, height = picture.decoded.width * picture.pixel_aspect, float(picture.decoded.height)
    if picture.quarter_turns % 2:
        width, height = height, width
    scale = min(box[0] / width, box[1] / height)
    scale = scale if enlarge else min(scale, 1)
    return max(2, 2 * round(width * scale / 2)), max(2, 2 * round(height * scale / 2))


class FrameFilter:
    """Gives one frame for each picture, in order. The deinterlacer holds one back."""

    def __init__(self, size: tuple[int, int], *, quickly: bool, to_bt709: bool) -> None:
        self._size, self._to_bt709 = size, to_bt709
        self._flags = "fast_bilinear" if quickly else "bicubic"
        self._graph: Graph | None = None
        self._steps: list[str] = []
        self._has_fields = False
        self._pushed = 0

    def push(self, picture: Picture) -> Iterator[av.VideoFrame]:
        frame = picture.decoded
        # Broadcasts switch the flag from frame to frame, so the filter stays once it is needed.
        self._has_fields |= frame.interlaced_frame
        if frame.color_trc not in HDR_TRANSFERS:
            # The scaler refuses a frame with a tag that it does not know.
            frame.color_trc = ColorTrc.UNSPECIFIED
            frame.color_primaries = ColorPrimaries.UNSPECIFIED
        if frame.colorspace not in _USUAL_MATRICES and not frame.format.is_rgb:
            frame.colorspace = _UNSPECIFIED
        if self._to_bt709 and frame.colorspace == _UNSPECIFIED:
            # Players guess an untagged picture's matrix from its size.
            frame.colorspace = _BT709 if frame.width >= 1280 or frame.height > 576 else _BT601
        steps = self._steps_for(picture)
        if self._graph is None or steps != self._steps:
            yield from self.finish()
            self._graph, self._steps = _graph(steps), steps
        frame.pts, self._pushed = self._pushed, self._pushed + 1
        self._graph.push(frame)
        yield from _ready(self._graph)

    def finish(self) -> Iterator[av.VideoFrame]:
        if self._graph is not None:
            self._graph.push(None)
            yield from _ready(self._graph)
        self._graph = None

    def _steps_for(self, picture: Picture) -> list[str]:
        frame, turns = picture.decoded, picture.quarter_turns
        width, height = fitted_size(picture, self._size, enlarge=True)
        if abs(width - self._size[0]) + abs(height - self._size[1]) <= 4:
            width, height = self._size  # Rounding is no reason for a border.
        scale = f"{height}:{width}" if turns % 2 else f"{width}:{height}"
        scale += f":flags={self._flags}:out_range=tv"
        if frame.color_trc in HDR_TRANSFERS:
            scale += ":out_color_matrix=bt709:out_transfer=bt709:out_primaries=bt709"
        elif frame.format.is_rgb or self._to_bt709:
            scale += ":out_color_matrix=bt709"
        return [
            f"buffer=video_size={frame.width}x{frame.height}:pix_fmt={frame.format.name}"
            f":time_base=1/25:colorspace={frame.colorspace}:range={frame.color_range}",
            *(["bwdif=mode=send_frame:deint=interlaced"] if self._has_fields else []),
            f"scale={scale}",
            "format=yuv420p",
            *_TURNS.get(turns, []),
            f"pad={self._size[0]}:{self._size[1]}:-1:-1",
            "setsar=1",
            "buffersink",
        ]


def _graph(steps: list[str]) -> Graph:
    graph = Graph()
    graph.link_nodes(*(graph.add(*step.split("=", 1)) for step in steps)).configure()
    return graph


def _ready(graph: Graph) -> Iterator[av.VideoFrame]:
    while True:
        try:
            yield graph.vpull()
        except (av.BlockingIOError, av.EOFError):
            return
