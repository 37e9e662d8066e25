"""Follows a row of text that scrolls to the left, and reads each word once, as it comes in."""

from itertools import pairwise

import cv2
import numpy as np

from shotsift.core.arrays import Bytes
from shotsift.core.rectangles import Rectangle
from shotsift.extractor.screen_lines import Line
from shotsift.extractor.screen_pixels import Still, best_match, looks_same
from shotsift.models.text_reader import Letter, TextLine, TextReader

# In heights of the row: a gap between two items, the edge where a letter may be cut through,
# the longest word that is left for the next screen, and the length that shows how far it moved.
_ITEM_GAP, _EDGE, _LONGEST_WORD, _MATCHED = 1.6, 0.7, 8, 10
_BULLETS = frozenset("•·●■◆▪▶►★|")
_LONGEST_ITEM = 120
_LEAST_SCORE = 0.6
_CHANGED_LEVELS = 40


def scrolled(before: Bytes, still: Still, box: Rectangle) -> int | None:
    """Returns how far the text in `box` of the grey screen `before` has moved left, if it has."""
    left = max(box.left, box.right - _MATCHED * box.height)
    # The margins would match anywhere along the row.
    rows = box.grown(0, -(box.height // 6)).slices[0]
    patch = before[rows, left : box.right]
    if box.slant_degrees or box.width < 1.5 * box.height or not patch.std(axis=1).mean() > 4:
        return None
    found = best_match(patch, still.grey[rows, : box.right])
    return None if found is None else left - found[0]


class Ticker:
    """Places along the text are pixels from the left of the screen on which it was first seen."""

    def __init__(self, reader: TextReader, row: Rectangle, before: Bytes, still: Still) -> None:
        """Starts from the grey screen `before`, where the text in `row` had not yet moved."""
        self._reader, self._before = reader, before
        # The part of the row that the text moves through.
        self.box = _moving_part(row, before, still)
        self._shift = 0
        self._read_to = float(self.box.left)
        # What was read beyond that, at the edge. A later screen shows it better.
        self._tail: list[Letter] = []
        self._text_end = 0.0
        # The items in view, each with the place of its last letter.
        self._items: list[tuple[Line, float]] = []
        self._is_item_open = self._has_space = False
        self._letters_end = row.right

    def begin(self, readings: list[TextLine], first_seconds: float, seconds: float) -> list[Line]:
        """Takes the row's readings from the screen before, and returns the items in them."""
        letters = [letter for reading in readings for letter in _placed(reading, 0)]
        inside = [letter for letter in letters if letter.position >= self.box.left]
        items = self._take(sorted(inside, key=lambda letter: letter.position), seconds)
        for item in items:
            item.first_seconds = first_seconds
        return items

    def follow(self, still: Still, fixed: list[Rectangle]) -> list[Line] | None:
        """Returns the items that begin on this screen, or None if the row has not scrolled.

        `fixed` are the lines that stay in place, such as a label or clock at the row's end.
        """
        box = self.box
        shift = scrolled(self._before, still, box._replace(right=self._letters_end))
        if shift is None or shift < 2:
            return None
        moving = _moving_part(box, self._before, still)
        left, right = min(box.left, moving.left), max(box.right, moving.right)
        for other in filter(box.is_in_row_with, fixed):
            if other.middle[0] < box.middle[0]:
                left = max(left, min(other.right, box.left))
            else:
                right = min(right, max(other.left, box.right))
        self.box = box = box._replace(left=left, right=right)
        self._before, self._shift = still.grey, self._shift + shift
        unread = box._replace(left=max(round(self._read_to) - self._shift, left))
        reading = self._reader.recognise(still.rgb, unread)
        letters = _placed(reading, self._shift) if reading.score >= _LEAST_SCORE else []
        items = self._take(letters, still.seconds)
        self._items = [(item, end) for item, end in self._items if end - self._shift > left]
        for item, _ in self._items:
            item.last_seconds = still.seconds
        return items

    def is_paused(self, still: Still) -> bool:
        return looks_same(self._before[self.box.slices], still.grey[self.box.slices])

    def end(self, seconds: float) -> list[Line]:
        """Returns any item that begins in the letters that were last seen at the edge."""
        return self._append(self._tail, seconds)

    def _take(self, letters: list[Letter], seconds: float) -> list[Line]:
        """Keeps the letters up to the last break between words. The rest is read again."""
        height, right = self.box.height, self.box.right + self._shift
        edge = right - _EDGE * height
        marks = [letter for letter in letters if not letter.text.isspace()]
        last = marks[-1].position if marks else self._text_end
        self._letters_end = min(round(last + height / 2) - self._shift, self.box.right)
        if last < right - _ITEM_GAP * height:
            self._read_to = max(self._read_to, edge - height / 3)
        else:
            self._read_to = _last_break(letters, edge, height) or self._read_to
        self._tail = [letter for letter in letters if letter.position > self._read_to]
        return self._append(letters[: len(letters) - len(self._tail)], seconds)

    def _append(self, letters: list[Letter], seconds: float) -> list[Line]:
        items = []
        for text, place, _ in letters:
            if text.isspace():
                self._has_space = True
                continue
            length = len(self._items[-1][0].text) if self._items else 0
            is_full = length > _LONGEST_ITEM * (1 if self._has_space else 1.5)
            if text in _BULLETS or is_full or place - self._text_end > _ITEM_GAP * self.box.height:
                self._is_item_open = False
            if text in _BULLETS:
                continue
            if self._is_item_open and self._items:
                item = self._items.pop()[0]
                item.text += " " * self._has_space + text
            else:
                item = Line(text, self.box, seconds, seconds)
                items.append(item)
            self._items.append((item, place))
            self._text_end, self._is_item_open, self._has_space = place, True, False
        return items


def _placed(reading: TextLine, shift: int) -> list[Letter]:
    left, width = reading.box.left + shift, reading.box.width
    return [each._replace(position=left + each.position * width) for each in reading.letters]


def _last_break(letters: list[Letter], edge: float, height: int) -> float | None:
    """Returns the last space before `edge`, or in a script without them the last wide gap."""
    whole = [letter for letter in letters if letter.position < edge]
    spaces = [letter.position for letter in whole if letter.text.isspace()]
    if spaces and spaces[-1] > edge - _LONGEST_WORD * height:
        return spaces[-1]
    if not whole or whole[0].position > edge - _LONGEST_WORD * height:
        return None
    places = pairwise(letter.position for letter in whole[-4:])
    return max(((after - at, (at + after) / 2) for at, after in places), default=(0, None))[1]


def _moving_part(row: Rectangle, before: Bytes, still: Still) -> Rectangle:
    rows = row.grown(0, -(row.height // 6)).slices[0]
    changes = (cv2.absdiff(before[rows], still.grey[rows]) > _CHANGED_LEVELS).sum(axis=0)
    columns = np.flatnonzero(changes > 1)
    if not len(columns):
        return row
    return row._replace(left=int(columns[0]), right=int(columns[-1]) + 1)
