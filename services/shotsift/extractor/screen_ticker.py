"""Follows a row of text that scrolls to the left, and reads each word once, as it comes in."""

from itertools import pairwise

from shotsift.core.arrays import Bytes
from shotsift.core.rectangles import Rectangle
from shotsift.extractor.screen_lines import Line
from shotsift.extractor.screen_pixels import Still
from shotsift.extractor.screen_scroll import LEAST_MATCHED, moving_part, scrolled
from shotsift.models.text_reader import Letter, TextLine, TextReader

# In heights of the row: a gap between two items, the edge where a letter may be cut through,
# and the longest word that is left for the next screen.
_ITEM_GAP, _EDGE, _LONGEST_WORD = 1.6, 0.7, 8
_BULLETS = frozenset("•·●■◆▪▶►★|")
_LONGEST_ITEM = 120
_LEAST_SCORE = 0.6
# The screens on the two sides of a cut may be too close in time to show any movement.
_MOMENT_SECONDS = 0.1
# A row that moves by less than its height a second, in under this share of the screen's width, is
# a title that drifts. Its letters do not come in at the edge, so it must be read as any line is.
_WIDEST_TITLE = 0.5


class Ticker:
    """Places along the text are pixels from the left of the screen on which it was first seen."""

    def __init__(self, reader: TextReader, box: Rectangle, before: Bytes, seconds: float) -> None:
        """`box` is what the text moves through, and `before` the grey screen at `seconds`."""
        self.box = box
        self._reader, self._before, self._seconds = reader, before, seconds
        self._shift, self._speed = 0, 0.0
        self._read_to = self._text_end = float(box.left)
        # What was read beyond that, at the edge. A later screen shows it better.
        self._tail: list[Letter] = []
        # The items in view, each with the place of its last letter.
        self._items: list[tuple[Line, float]] = []
        self._is_item_open = self._has_space = False

    def begin(self, readings: list[TextLine]) -> list[Line]:
        """Takes the row's readings from the first screen, and returns the items in them."""
        letters: list[Letter] = []
        for reading in sorted(readings, key=lambda reading: reading.box.left):
            letters += [*_placed(reading, 0), Letter(" ", reading.box.right, 1)]
        return self._take(
            [each for each in letters if self.box.left <= each.position < self.box.right]
        )

    def follow(self, still: Still) -> list[Line] | None:
        """Returns the items that begin on this screen, or None if the row has not scrolled."""
        shift, elapsed = self._measure(still), still.seconds - self._seconds
        if self._speed and elapsed < _MOMENT_SECONDS and shift < 2:
            return self._in_view([], still)
        moving = moving_part(self._before, still.grey, self.box)
        if shift < 2 or not moving:
            return None
        box = self.box.joined(moving)
        drifts = shift < box.height * elapsed and box.width < _WIDEST_TITLE * still.width
        if drifts and not self._speed:
            return None
        self.box = box
        self._shift, self._speed = self._shift + shift, shift / elapsed
        self._before, self._seconds = still.grey, still.seconds
        # The first letter of a box is often lost, so reading starts a little early.
        start = max(round(self._read_to) - self._shift - box.height, box.left)
        reading = self._reader.recognise(still.rgb, box._replace(left=start))
        letters = _placed(reading, self._shift) if reading.score >= _LEAST_SCORE else []
        items = self._take([letter for letter in letters if letter.position > self._read_to])
        self._items = [(item, end) for item, end in self._items if end - self._shift > box.left]
        return self._in_view(items, still)

    def end(self) -> list[Line]:
        """Keeps the letters that were last seen at the edge. Returns any item that they begin."""
        return self._append(self._tail)

    def _in_view(self, new_items: list[Line], still: Still) -> list[Line]:
        for item, _ in self._items:
            item.last_seconds = still.seconds
        return new_items

    def _measure(self, still: Still) -> int:
        box, expected = self.box, round(self._speed * (still.seconds - self._seconds))
        last = self._tail[-1].position if self._tail else self._text_end
        right = min(round(last + box.height / 2) - self._shift, box.right)
        staying = box._replace(left=box.left + round(1.1 * expected), right=right)
        # The last few letters are too few to find again, so they are taken to be leaving.
        if self._items and expected and staying.width < LEAST_MATCHED * box.height:
            self._items.clear()
            return expected if expected < box.width else 0
        return scrolled(self._before, still.grey, staying)

    def _take(self, letters: list[Letter]) -> list[Line]:
        """Keeps the letters up to the last break between words. The rest is read again."""
        height, right = self.box.height, self.box.right + self._shift
        marks = [letter for letter in letters if not letter.text.isspace()]
        if not marks or marks[-1].position < right - _ITEM_GAP * height:
            self._read_to, self._tail = max(self._read_to, right - height), []
            return self._append([*letters, Letter(" ", right, 1)])
        found = _last_break(letters, right - _EDGE * height, height)
        self._read_to = found or self._read_to
        self._tail = [letter for letter in letters if letter.position > self._read_to]
        return self._append(letters[: len(letters) - len(self._tail)])

    def _append(self, letters: list[Letter]) -> list[Line]:
        items = []
        for text, place, _ in letters:
            length = len(self._items[-1][0].text) if self._items else 0
            is_full = length > _LONGEST_ITEM * (1 if self._has_space else 1.5)
            if text in _BULLETS or is_full or place - self._text_end > _ITEM_GAP * self.box.height:
                self._is_item_open = False
            if text.isspace() or text in _BULLETS:
                self._has_space = True
                continue
            if self._is_item_open and self._items:
                item = self._items.pop()[0]
                item.text += " " * self._has_space + text
            else:
                items.append(item := Line(text, self.box, self._seconds, self._seconds))
            self._items.append((item, place))
            self._text_end, self._is_item_open, self._has_space = place, True, False
        return items


def _placed(reading: TextLine, shift: int) -> list[Letter]:
    """Gives each letter its place. A space is put midway between its neighbours."""
    left, width = reading.box.left + shift, reading.box.width
    letters = [each._replace(position=left + each.position * width) for each in reading.letters]
    for at in range(1, len(letters) - 1):
        if letters[at].text.isspace():
            middle = (letters[at - 1].position + letters[at + 1].position) / 2
            letters[at] = letters[at]._replace(position=middle)
    return letters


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
