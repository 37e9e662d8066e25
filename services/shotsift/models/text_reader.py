"""Finds and reads lines of text, with the two PP-OCR models in RapidOCR's wheel.

The models are run directly. RapidOCR's own pipeline pads every line to the same width, and has
code that downloads other models.
"""

import math
from collections.abc import Iterable
from importlib.resources import files
from itertools import pairwise
from typing import Any, NamedTuple

import cv2
import numpy as np

from shotsift.core.arrays import Bytes, Floats, Rows
from shotsift.core.rectangles import Rectangle
from shotsift.models.onnx import import_onnxruntime
from shotsift.models.text_reader_int8 import in_int8

LEAST_SCORE = 0.5
# The detector halves a picture five times, and the recogniser takes lines of one height.
_DETECTOR_STEP, _LINE_HEIGHT = 32, 48
_WIDEST_LINE = 64 * _LINE_HEIGHT
# `read` brings a picture's longer side into this range.
_SIDES = (640, 960)
# The detector marks only a line's core, which is grown by this times its area over its perimeter.
_GROWTH = 1.6
_CORE_LEVEL, _LEAST_CORE_MEAN, _THINNEST_CORE = 0.3, 0.5, 3
# The recogniser is slow to see a space, so one is put wherever it is this likely.
_LEAST_SPACE = 0.1


class Letter(NamedTuple):
    text: str
    # Where its middle is, as a share of the line's length.
    position: float
    score: float


class TextLine(NamedTuple):
    text: str
    box: Rectangle
    score: float
    letters: tuple[Letter, ...] = ()


class TextReader:
    """Takes RGB (height, width, 3). Several threads may use one reader at once."""

    def __init__(self, threads: int = 1) -> None:
        self._detector = _session(_model("det"), threads)
        self._recogniser = _session(in_int8(_model("rec")), threads)
        known = self._recogniser.get_modelmeta().custom_metadata_map["character"]
        self._alphabet = ["", *known.splitlines(), " "]

    def read(self, rgb: Bytes) -> list[TextLine]:
        """Returns the legible lines, in rows from the top and then from the left."""
        side = max(rgb.shape[:2])
        boxes = self.detect(rgb, min(max(side, _SIDES[0]), _SIDES[1]) / side)
        lines = (self.recognise(rgb, box) for box in boxes)
        return _in_rows(line for line in lines if line.score >= LEAST_SCORE)

    def detect(self, rgb: Bytes, scale: float = 1.0) -> list[Rectangle]:
        """Returns the boxes of lines. The cost is in proportion to the pixels after scaling."""
        return boxes_in(self.likelihoods(rgb, scale), rgb.shape[1], rgb.shape[0])

    def likelihoods(self, rgb: Bytes, scale: float) -> Floats:
        """Returns how likely each pixel is to be a line's core, at about `scale` times the size."""
        height, width = (
            max(round(side * scale / _DETECTOR_STEP), 1) * _DETECTOR_STEP for side in rgb.shape[:2]
        )
        return _run(self._detector, rgb, width, height).reshape(height, width)

    def recognise(self, rgb: Bytes, box: Rectangle) -> TextLine:
        """Reads one line, downwards if the box is tall. The score is 0 if it finds no text."""
        pixels = _cut_out(rgb, box)
        if box.is_tall:
            # It may also be one narrow character.
            lines = (self._recognise(np.rot90(pixels), box), self._recognise(pixels, box))
            return max(lines, key=lambda line: line.score * min(len(line.text), 2))
        return self._recognise(pixels, box)

    def _recognise(self, pixels: Bytes, box: Rectangle) -> TextLine:
        width = round(_LINE_HEIGHT * pixels.shape[1] / pixels.shape[0])
        width = min(max(width, _LINE_HEIGHT // 3), _WIDEST_LINE)
        steps = _run(self._recogniser, pixels, width, _LINE_HEIGHT)
        best = steps.argmax(axis=1)
        _add_spaces(best, steps)
        # Connectionist temporal classification: 0 is a blank, and a repeat is the same letter.
        letters = tuple(
            Letter(self._alphabet[best[at]], (at + 0.5) / len(best), float(steps[at, best[at]]))
            for at in np.flatnonzero((best != 0) & (np.diff(best, prepend=0) != 0)).tolist()
        )
        text = " ".join("".join(letter.text for letter in letters).split())
        scores = [letter.score for letter in letters if not letter.text.isspace()]
        score = sum(scores) / len(scores) if text else 0.0
        return TextLine(text, box, score, letters)


def _add_spaces(best: Rows, steps: Floats) -> None:
    """Makes a space, which is the last letter, of each blank that may well be one."""
    letters = np.flatnonzero(best).tolist()
    for before, after in pairwise(letters):
        # The blank in a double letter often looks a little like a space.
        if best[before] != best[after]:
            blanks = slice(before + 1, after)
            best[blanks][steps[blanks, -1] > _LEAST_SPACE] = steps.shape[1] - 1


def boxes_in(likelihoods: Floats, width: int, height: int) -> list[Rectangle]:
    """Returns the lines that the detector marked, in a picture of the given size."""
    cores = cv2.dilate((likelihoods > _CORE_LEVEL).astype(np.uint8), np.ones((2, 2), np.uint8))
    stretch = np.array([width / cores.shape[1], height / cores.shape[0]], np.float32)
    boxes = []
    for outline in cv2.findContours(cores, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        left, top, across, down = cv2.boundingRect(outline)
        inside = np.s_[top : top + down, left : left + across]
        if min(across, down) <= _THINNEST_CORE:
            continue
        if likelihoods[inside][cores[inside] > 0].mean() >= _LEAST_CORE_MEAN:
            boxes.append(_grown(outline.astype(np.float32) * stretch).within(width, height))
    return boxes


def shrunk(pixels: Bytes, width: int, height: int) -> Bytes:
    """Averages the pixels. OpenCV is quick at that only when it halves them exactly."""
    if 2 * height < len(pixels) < 4 * height:
        pixels = np.asarray(cv2.resize(pixels, (2 * width, 2 * height)), np.uint8)
    return np.asarray(cv2.resize(pixels, (width, height), interpolation=cv2.INTER_AREA), np.uint8)


def _grown(outline: Floats) -> Rectangle:
    (x, y), (width, height), degrees = cv2.minAreaRect(outline)
    turns = round(degrees / 90)
    degrees -= 90 * turns
    if turns % 2:
        width, height = height, width
    if max(width, height) * abs(math.sin(math.radians(degrees))) < min(width, height) / 2:
        degrees = 0
    margin = _GROWTH * width * height / (2 * (width + height))
    across, down = width / 2 + margin, height / 2 + margin
    return Rectangle(
        round(x - across), round(y - down), round(x + across), round(y + down), degrees
    )


def _cut_out(rgb: Bytes, box: Rectangle) -> Bytes:
    if not box.slant_degrees:
        return rgb[box.slices]
    turn = cv2.getRotationMatrix2D(box.middle, box.slant_degrees, 1)
    turn[:, 2] -= (box.left, box.top)
    size = (box.width, box.height)
    return np.asarray(cv2.warpAffine(rgb, turn, size, borderMode=cv2.BORDER_REPLICATE), np.uint8)


def _in_rows(lines: Iterable[TextLine]) -> list[TextLine]:
    rows: list[list[TextLine]] = []
    for line in sorted(lines, key=lambda line: line.box.middle[1]):
        if not rows or line.box.middle[1] > rows[-1][0].box.bottom - rows[-1][0].box.height / 5:
            rows.append([])
        rows[-1].append(line)
    return [line for row in rows for line in sorted(row, key=lambda line: line.box.left)]


def _model(name: str) -> bytes:
    return (files("rapidocr") / "models" / f"PP-OCRv6_{name}_small.onnx").read_bytes()


def _session(model: bytes, threads: int) -> Any:
    onnxruntime = import_onnxruntime()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    # Every line has its own width, so a plan of memory for each would only pile up.
    options.enable_mem_pattern = False
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])


def _run(session: Any, rgb: Bytes, width: int, height: int) -> Floats:
    """Runs a model on one picture. Both take blue first, and values from -1 to 1."""
    is_shrunk = 1.5 * height < rgb.shape[0]
    pixels = shrunk(rgb, width, height) if is_shrunk else cv2.resize(rgb, (width, height))
    planes = pixels.transpose(2, 0, 1)[None, ::-1]
    inputs = planes.astype(np.float32, order="C") / 127.5 - 1
    outputs: Floats = session.run(None, {"x": inputs})[0][0]
    return outputs


# OpenCV's own threads would spin beside the few that were asked for.
cv2.setNumThreads(0)
