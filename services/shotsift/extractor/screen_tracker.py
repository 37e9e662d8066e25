"""Follows the lines of one source from screen to screen, and reads only those that are new."""

from shotsift.core.arrays import Bytes
from shotsift.core.rectangles import Rectangle
from shotsift.extractor.screen_lines import Line, Numbers, Track
from shotsift.extractor.screen_pixels import Still, find_again, looks_same
from shotsift.extractor.screen_scroll import moving_part
from shotsift.extractor.screen_search import LineSearch
from shotsift.extractor.screen_ticker import Ticker
from shotsift.models.text_reader import TextReader

# A line that comes back within this time was only missed.
_MISSED_SECONDS = 2.5
# Reading costs by a line's length, which is counted in its own heights. Text that moves, such as
# signs in a pan, is new on every screen, so it has a small allowance that fills over time.
_LENGTH_A_SCREEN, _MOVING_LENGTH, _MOVING_LENGTH_A_SECOND = 1000, 200, 15


class LineTracker:
    """Takes screens of one size, in order. `lines` gathers what they show."""

    def __init__(self, reader: TextReader, width: int, height: int) -> None:
        self.size = width, height
        self.lines: list[Line] = []
        self._reader, self._search = reader, LineSearch(reader, width, height)
        self._tracks: list[Track] = []
        self._lost: list[Track] = []
        self._tickers: list[Ticker] = []
        self._unread: list[Rectangle] = []
        self._before: Bytes | None = None
        self._seconds = 0.0
        self._allowance: float = _MOVING_LENGTH

    def add(self, still: Still, later: Still | None, *, starts_shot: bool) -> None:
        """`later` shows which text is at rest. It is `still` itself if that stays for long."""
        since = (
            self._seconds if starts_shot else min(self._seconds, still.seconds - _MISSED_SECONDS)
        )
        gone = self._check_tracks(still, starts_shot)
        stale = [*self._unread, *self._follow_tickers(still), *(track.box for track in gone)]
        gone = self._start_tickers(still, gone)
        self._lost = [track for track in (*gone, *self._lost) if track.seen_seconds >= since]
        rows = [ticker.box for ticker in self._tickers]
        known = [*(track.box for track in self._tracks if track.is_legible), *rows]
        boxes = self._search.new_boxes(still, later, known, stale)
        blanks = [track.box for track in self._tracks if not track.is_legible]
        boxes = [box for box in boxes if not any(map(box.is_much_like, blanks))]
        refill = max(still.seconds - self._seconds, 0) * _MOVING_LENGTH_A_SECOND
        self._allowance = min(self._allowance + refill, _MOVING_LENGTH)
        for box in self._affordable(boxes, still, later):
            self._read(still, box)
        for track in self._tracks:
            track.seen_seconds = still.seconds
            if track.line:
                track.line.last_seconds = still.seconds
        self._before, self._seconds = still.grey, still.seconds

    def settle(self) -> None:
        """Fixes the text of the lines so far, and forgets those that have gone."""
        self.lines = [line for line in self.lines if line.last_seconds >= self._seconds]
        for line in self.lines:
            line.is_settled = True
        self._lost.clear()

    def _check_tracks(self, still: Still, starts_shot: bool) -> list[Track]:
        """Keeps the tracks that are still there, and returns the others."""
        tracks, self._tracks, gone = self._tracks, [], list[Track]()
        for track in tracks:
            is_trusted = still.seconds < track.trusted_until_seconds and not starts_shot
            roughly = is_trusted or not track.is_legible
            box = find_again(track.patch, track.reading, still, roughly=roughly)
            track.reading = track.reading._replace(box=box or track.box)
            (self._tracks if box else gone).append(track)
        return gone

    def _follow_tickers(self, still: Still) -> list[Rectangle]:
        """Returns the rows of the tickers that have ended."""
        ended = []
        for ticker in list(self._tickers):
            items = ticker.follow(still)
            if items is None:
                items = ticker.end()
                self._tickers.remove(ticker)
                ended.append(ticker.box)
            self.lines += items
        return ended

    def _start_tickers(self, still: Still, gone: list[Track]) -> list[Track]:
        """Makes a ticker of each row that has scrolled. Returns the tracks in no such row."""
        for track in sorted(gone, key=lambda track: -track.box.width):
            if track not in gone or not track.line or self._before is None:
                continue
            box = moving_part(self._before, still.grey, track.box)
            if not box or track.box.share_in([box]) < 0.5 or track.box.slant_degrees:
                continue
            ticker = Ticker(self._reader, box, self._before, self._seconds)
            row = [each for each in gone if each.line and each.box.is_in_row_with(box)]
            row = [each for each in row if each.box.share_in([box]) > 0.3]
            items = ticker.begin([each.reading for each in row])
            more = ticker.follow(still)
            if more is not None:
                # A line that stood for long before it slid away is kept as it was.
                replaced = [each.line for each in row if each.line and each.line.is_brief]
                for item in items:
                    item.first_seconds = min(
                        (r.first_seconds for r in replaced), default=still.seconds
                    )
                self.lines = [line for line in self.lines if line not in replaced] + items + more
                self._tickers.append(ticker)
                gone = [each for each in gone if each not in row]
        return gone

    def _affordable(
        self, boxes: list[Rectangle], still: Still, later: Still | None
    ) -> list[Rectangle]:
        """Chooses the boxes to read now, from the largest letters. The rest wait for a screen."""
        chosen, self._unread, left = [], [], float(_LENGTH_A_SCREEN)
        for box in sorted(boxes, key=lambda box: -min(box.width, box.height)):
            length = max(box.width, box.height) / min(box.width, box.height)
            rests = any(
                other is not None and looks_same(still.grey[box.slices], other[box.slices])
                for other in (later.grey if later else None, self._before)
            )
            if left > 0 and (rests or self._allowance > 0):
                chosen.append(box)
                left -= length
                self._allowance -= 0 if rests else length
            else:
                self._unread.append(box)
        return chosen

    def _read(self, still: Still, box: Rectangle) -> None:
        beside = [t for t in self._tracks if t.box.is_in_row_with(box) and _overlap(t.box, box)]
        # A line that is being typed is read whole. The search may have seen only its new end.
        parts = [track for track in beside if track.line and track.line.is_brief]
        others = [track.box for track in beside if track.is_legible and track not in parts]
        for other in (*others, *(ticker.box for ticker in self._tickers)):
            box = _beside(box, other)
        box = box.joined(*(track.box for track in parts)) if parts else box
        reading = self._reader.recognise(still.rgb, box)
        patch = still.grey[box.slices].copy()
        track = Track(reading, patch, still.seconds, Numbers.of(reading.text))
        if track.is_legible:
            self._tracks = [each for each in self._tracks if each not in parts]
            self._lost = parts + self._lost
            self._give_line(track)
        self._tracks.append(track)

    def _give_line(self, track: Track) -> None:
        """Continues the line of a lost track if this is the same text, or else starts one."""
        nearest_first = sorted(self._lost, key=lambda lost: -lost.box.share_in([track.box]))
        lost = next((lost for lost in nearest_first if track.go_on_from(lost)), None)
        if lost:
            self._lost.remove(lost)
        text = track.numbers.steady_text
        if not track.line and any(map(str.isalnum, text)):
            track.line = Line(text, track.box, track.seen_seconds, track.seen_seconds)
            self.lines.append(track.line)
        if track.line:
            track.line.vote(text, track.reading.score)


def _beside(box: Rectangle, other: Rectangle) -> Rectangle:
    """Cuts off the end of a box that runs into another in its row."""
    before, after = other.left - box.left, box.right - other.right
    if not box.is_in_row_with(other) or min(before, after) > box.height or max(before, after) < 4:
        return box
    if before > after:
        return box._replace(right=min(box.right, other.left))
    return box._replace(left=max(box.left, other.right))


def _overlap(one: Rectangle, other: Rectangle) -> bool:
    return min(one.right, other.right) - max(one.left, other.left) > one.height
