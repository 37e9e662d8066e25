"""Hits as an editor needs them: with a name, and in their source's own timecode."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from opentimelineio.opentime import RationalTime, TimeRange

from shotsift.client.results import Quote
from shotsift.core.deadline import check_time
from shotsift.core.records import said_text, screen_text
from shotsift.footage.export.reels import DROP_FRAME_RATES, Reel, reel_name, reel_of
from shotsift.index.records import TEXT_LAYERS
from shotsift.index.view import IndexView
from shotsift.media.timecode import DAY_SECONDS, Timecode
from shotsift.v1.query_pb2 import Hit
from shotsift.v1.records_pb2 import TEXT_KIND_SCREEN, Source

TEXT_FACTS = ("screen_text", "quote", "quote_seconds", "quote_track")


@dataclass(frozen=True)
class ListEntry:
    rank: int
    hit: Hit
    name: str
    reel: Reel
    reel_name: str
    span: TimeRange
    # What is wrong with its timecode, and which of its text is unknown.
    note: str

    def timecodes(self, counted_as: Reel | None = None) -> tuple[str, str]:
        """Gives those of the first frame and of the one after the last, perhaps at another rate.

        Past midnight the second goes on to 24:00:00:00 and beyond, so that it is always the later.
        """
        reel = counted_as or self.reel
        start = reel.time_of(self.reel.label(self.span.start_time))
        first, after = reel.label(start), reel.label(start + self.length_at(reel.rate))
        after = after._replace(seconds=after.seconds + DAY_SECONDS * (after < first))
        return str(first), str(after)

    def length_at(self, rate: float) -> RationalTime:
        return RationalTime(max(1, round(self.span.duration.value_rescaled_to(rate))), rate)


def entries_of(hits: Sequence[Hit], snapshot: IndexView) -> list[ListEntry]:
    """Makes an entry of each hit. Live ones count the time of day, at the first file's rate."""
    reels = dict[str, Reel]()
    for source_id in dict.fromkeys(hit.source_id for hit in hits):
        check_time()
        if not (source := snapshot.sources.get(source_id, Source())).address:
            reels[source_id] = reel_of(source)
    rate = next((reel for reel in reels.values() if reel.path), Reel()).rate
    live = Reel(rate, drop_frame=rate in DROP_FRAME_RATES)
    entries, reel_names, taken = [], dict[str, str](), set[str]()
    for rank, hit in enumerate(hits, 1):
        reel = reels.get(hit.source_id, live)
        first, after = round(hit.start_seconds * reel.rate), round(hit.end_seconds * reel.rate)
        start, name = RationalTime(reel.first_frame + first, reel.rate), Path(hit.source).name
        key, stem = hit.source, Path(name).stem
        if reel is live:
            aired, name = hit.aired_at.ToDatetime(UTC).astimezone(), hit.channel
            start = reel.time_of(_time_of_day(aired, round(rate)))
            # The same timecodes come again each day.
            key, stem = f"{name}{aired:%Y%m%d}", f"{name}{aired:%m%d}"
        if key not in reel_names:
            reel_names[key] = reel_name(stem, key, taken)
            taken.add(reel_names[key])
        span = TimeRange(start, RationalTime(max(1, after - first), reel.rate))
        note = "; ".join(filter(None, [reel.note, *_unknown_text(hit, snapshot)]))
        entries.append(ListEntry(rank, hit, one_line(name), reel, reel_names[key], span, note))
    return entries


def known(value: float) -> float | None:
    """A shot that was not found by a search has no score and no confidence."""
    return None if math.isnan(value) else value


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
    if not text.isprintable():
        text = "".join(c if c.isprintable() else " " for c in text)
    return " ".join(text.split())


def _time_of_day(moment: datetime, base: int) -> Timecode:
    """The label follows the clock. A count of frames at 23.976 would lose 86 s in a day."""
    seconds = moment.hour * 3600 + moment.minute * 60 + moment.second
    seconds, frames = divmod(round((seconds + moment.microsecond / 1e6) * base), base)
    return Timecode(seconds, frames, base, drop_frame=False)


def _unknown_text(hit: Hit, snapshot: IndexView) -> Iterator[str]:
    if place := snapshot.locate((hit.source_id, hit.shot_number)):
        segment, row = place
        kinds = {k for k, layer in TEXT_LAYERS.items() if segment.message(layer, row) is not None}
        if not kinds - {TEXT_KIND_SCREEN}:
            yield "what was said is unknown"
        if TEXT_KIND_SCREEN not in kinds:
            yield "its screen text is unknown"
