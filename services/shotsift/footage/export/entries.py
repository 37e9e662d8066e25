"""Hits as an editor needs them: with a name, and in their source's own timecode."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from opentimelineio.opentime import RationalTime, TimeRange

from shotsift.client.results import Quote
from shotsift.core.errors import BadInputError
from shotsift.core.records import said_text, screen_text
from shotsift.footage.play.originals import intact_path
from shotsift.media.files import open_file
from shotsift.v1.query_pb2 import Hit
from shotsift.v1.records_pb2 import Source

TEXT_FACTS = ("screen_text", "quote", "quote_seconds", "quote_track")
_DEFAULT_RATE = 25.0
_DROP_FRAME_RATES = (30_000 / 1001, 60_000 / 1001)
_RATES = (24_000 / 1001, 24.0, 25.0, 30.0, 50.0, 60.0, *_DROP_FRAME_RATES)


@dataclass(frozen=True)
class Reel:
    """A source's timecode rate and start. It has a `path` only if its file is intact."""

    rate: float = _DEFAULT_RATE
    drop_frame: bool = False
    first_frame: int = 0
    path: Path | None = None
    has_sound: bool = True
    length_seconds: float = 0.0
    note: str = ""

    def timecode(self, time: RationalTime) -> str:
        return str(time.to_timecode(self.rate, self.drop_frame))


@dataclass(frozen=True)
class ListEntry:
    rank: int
    hit: Hit
    name: str
    reel: Reel
    span: TimeRange

    @property
    def timecodes(self) -> tuple[str, str]:
        """Gives the timecodes of the first frame and of the one after the last."""
        times = self.span.start_time, self.span.end_time_exclusive()
        return self.reel.timecode(times[0]), self.reel.timecode(times[1])


def entries_of(hits: Sequence[Hit], sources: Mapping[str, Source]) -> list[ListEntry]:
    """Makes an entry of each hit. Live ones count the time of day, at the first file's rate."""
    known = {hit.source_id: sources.get(hit.source_id, Source()) for hit in hits}
    reels = {name: _reel(source) for name, source in known.items() if not source.address}
    rate = next((reel.rate for reel in reels.values() if reel.path), _DEFAULT_RATE)
    live = Reel(rate, drop_frame=rate in _DROP_FRAME_RATES)
    entries = []
    for rank, hit in enumerate(hits, 1):
        reel, start, end = reels.get(hit.source_id, live), hit.start_seconds, hit.end_seconds
        if reel is live:
            aired = hit.aired_at.ToDatetime(UTC).astimezone()
            of_day = aired - aired.replace(hour=0, minute=0, second=0, microsecond=0)
            start, end = of_day.total_seconds(), of_day.total_seconds() + end - start
        first, after = round(start * reel.rate), round(end * reel.rate)
        span = TimeRange(
            RationalTime(reel.first_frame + first, reel.rate),
            RationalTime(max(1, after - first), reel.rate),
        )
        name = one_line(hit.channel if reel is live else Path(hit.source).name)
        entries.append(ListEntry(rank, hit, name, reel, span))
    return entries


def aired_at(hit: Hit) -> datetime | None:
    return hit.aired_at.ToDatetime(UTC) if hit.HasField("aired_at") else None


def said(hit: Hit) -> str:
    return one_line(said_text(hit))


def text_facts(hit: Hit) -> dict[str, str | float]:
    """Gives the hit's screen text and its first quote, by the names in TEXT_FACTS."""
    facts: list[str | float] = [one_line(screen_text(hit)), "", "", ""]
    if hit.quotes:
        quote = Quote.of(hit.quotes[0], hit)
        facts[1:] = one_line(quote.with_marks()), quote.marked, one_line(quote.track)
    return dict(zip(TEXT_FACTS, facts, strict=True))


def one_line(text: str) -> str:
    return " ".join("".join(c if c.isprintable() else " " for c in text).split())


def _reel(source: Source) -> Reel:
    if path := intact_path(source):
        with suppress(BadInputError), open_file(path, source.programme) as video:
            # Timecode exists only at the standard rates.
            rate = min(_RATES, key=lambda rate: abs(rate - video.frame_rate))
            rate = rate if math.isclose(rate, video.frame_rate, rel_tol=0.002) else _DEFAULT_RATE
            reel = Reel(rate, False, 0, path, video.has_sound, source.duration_seconds)
            return _starting_at(reel, video.timecode) if video.timecode else reel
    return Reel(note="the file has changed or gone, so its timecode is counted from zero")


def _starting_at(reel: Reel, timecode: str) -> Reel:
    try:
        first = RationalTime.from_timecode(timecode, reel.rate)
    except ValueError:
        return replace(reel, note="the file's timecode is not valid, so it is counted from zero")
    return replace(reel, drop_frame=";" in timecode, first_frame=round(first.value))
