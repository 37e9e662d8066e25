"""A result list as a CMX 3600 edit list.

OpenTimelineIO's adapter is not used, as across midnight it writes an out before its in.
"""

from collections.abc import Iterator, Sequence

from shotsift.footage.export.entries import ListEntry, known, one_line, text_facts
from shotsift.footage.export.reels import Reel
from shotsift.footage.export.timelines import record_reel, record_start

_TITLE_CHARACTERS = 70


def edl_bytes(entries: Sequence[ListEntry], title: str) -> bytes:
    """An EDL has one rate, so every event counts at the first hit's."""
    record = record_reel(entries)
    lines = [f"TITLE: {one_line(title)[:_TITLE_CHARACTERS]}", _counting_mode(record)]
    mode, position = lines[-1], record_start(record)
    for entry in entries:
        reel = entry.reel if entry.reel.rate == record.rate else record
        lines.append("")
        if _counting_mode(reel) != mode:
            lines.append(mode := _counting_mode(reel))
        end = position + entry.length_at(record.rate)
        times = " ".join([*entry.timecodes(reel), *(str(record.label(t)) for t in (position, end))])
        tracks = "AA/V" if entry.reel.has_sound else "V"
        lines.append(f"{entry.rank:03}  {entry.reel_name:<8} {tracks:<5} C        {times}")
        lines.append(f"* FROM CLIP NAME: {entry.name}")
        if entry.reel.path:
            lines.append(f"* SOURCE FILE: {one_line(str(entry.reel.path))}")
        lines += (f"* COMMENT: {comment}" for comment in comments(entry, record))
        position = end
    return "".join(f"{line}\r\n" for line in lines).encode()


def comments(entry: ListEntry, record: Reel) -> Iterator[str]:
    hit = entry.hit
    if entry.reel.rate != record.rate:
        yield f"the source counts {entry.reel.rate:.5g} frames a second"
    if entry.reel.note:
        yield entry.reel.note
    if hit.quotes:
        yield "{quote_track}: {quote}".format_map(text_facts(hit))
    if known(hit.confidence) is not None:
        yield f"confidence {hit.confidence:.2f}"
    if hit.title:
        yield f"from {one_line(hit.title)}"


def _counting_mode(reel: Reel) -> str:
    return "FCM: DROP FRAME" if reel.drop_frame else "FCM: NON-DROP FRAME"
