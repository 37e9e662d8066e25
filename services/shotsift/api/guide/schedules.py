"""Turns an XMLTV file's programmes, which may overlap or lack a stop, into listings."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter

import numpy as np

from shotsift.core.deadline import check_time
from shotsift.core.limits import MAX_NAME_CHARACTERS
from shotsift.index.guide import Guide, GuideChannel, Listings, channel_key
from shotsift.media.xmltv import NO_STOP, Xmltv

# A programme without a stop lasts until the next, unless that is so late that there is a hole.
_LONGEST_SECONDS, _ASSUMED_SECONDS = 12 * 3600, 3600
_MOST_IN_A_CLUMP = 8

# A start, a stop and a title's number.
_Programme = tuple[int, int, int]


class Schedules:
    def __init__(self, xmltv: Xmltv) -> None:
        self._titles, self._numbers = [*xmltv.titles], dict(xmltv.titles)
        self._assumed = 0
        listed = {i: schedule for i, schedule in xmltv.schedules.items() if schedule.programmes}
        keys = {i: {*map(channel_key, (i, *some.names))} - {""} for i, some in listed.items()}
        counts = Counter(key for some in keys.values() for key in some)
        channels = {}
        for guide_id, schedule in listed.items():
            check_time()
            own = (k for k in keys[guide_id] if counts[k] == 1 or k == channel_key(guide_id))
            given = sorted(np.reshape(schedule.programmes, (-1, 3)).tolist(), key=itemgetter(0))
            parts = _uncovered(self._with_stops([*self._clumped(given)]))
            listings = Listings(*np.array([*parts], np.int64).T)
            channels[guide_id] = GuideChannel(schedule.names, sorted(own), (), listings)
        self.guide = Guide(channels, self._titles)

    def notes(self) -> Iterator[str]:
        if self._assumed:
            yield (
                "programmes taken to last an hour, as they have no stop and none follows: "
                f"{self._assumed:,}"
            )

    def _clumped(self, given: list[_Programme]) -> Iterator[_Programme]:
        """Makes one of those that share a slot, as "News / Weather". The longest comes first."""
        for start, together in groupby(given, itemgetter(0)):
            slots: dict[int, dict[int, None]] = {}
            for _, stop, title in together:
                slots.setdefault(stop, {})[title] = None
            for stop in sorted(slots, reverse=True):
                yield start, stop, self._joined([*slots[stop]])

    def _joined(self, numbers: list[int]) -> int:
        if len(numbers) == 1:
            return numbers[0]
        titles = [self._titles[number] for number in numbers[:_MOST_IN_A_CLUMP]]
        shown = " / ".join(dict.fromkeys(title.partition("\n")[0] for title in titles))
        if (joined := "\n".join([shown[:MAX_NAME_CHARACTERS], *titles])) not in self._numbers:
            self._numbers[joined] = len(self._titles)
            self._titles.append(joined)
        return self._numbers[joined]

    def _with_stops(self, programmes: list[_Programme]) -> Iterator[_Programme]:
        for at, (start, stop, title) in enumerate(programmes, 1):
            if stop == NO_STOP:
                stop = programmes[at][0] if at < len(programmes) else start + 2 * _LONGEST_SECONDS
                if stop - start > _LONGEST_SECONDS:
                    stop, self._assumed = start + _ASSUMED_SECONDS, self._assumed + 1
            yield start, stop, title


def _uncovered(programmes: Iterator[_Programme]) -> Iterator[_Programme]:
    """Yields parts that are apart. A programme covers one that began earlier, until it stops."""
    running: list[_Programme] = []
    now = NO_STOP
    for programme in (*programmes, (-NO_STOP, 0, 0)):
        while running and now < programme[0]:
            _, stop, title = running[-1]
            if now < (end := min(stop, programme[0])):
                yield now, end, title
                now = end
            if stop <= now:
                running.pop()
        now = programme[0]
        running.append(programme)
