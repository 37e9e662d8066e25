"""Reads an XMLTV guide: each channel's names, and when its programmes start and stop."""

import re
from array import array
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import lru_cache

from shotsift.core.errors import BadInputError
from shotsift.core.limits import (
    AIR_SECONDS,
    MAX_GUIDE_CHANNELS,
    MAX_GUIDE_PROGRAMMES,
    MAX_NAME_CHARACTERS,
)
from shotsift.core.memory import reserve
from shotsift.media.xmltv_file import Entry, read_entries

NO_STOP = -(2**62)

# XMLTV allows a time to be cut short, but a programme needs at least its hour.
_TIME = re.compile(
    r"(\d{4})(\d\d)(\d\d)(\d\d)(\d\d)?(\d\d)?\s*([A-Z]*)(?:([+-])(\d\d):?([0-5]\d)?)?", re.ASCII
)
# It allows a zone's name too. Those such as CST and IST have several meanings, and are refused.
_ZONE_HOURS = {"Z": 0, "UT": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "BST": 1, "CET": 1}
_ZONE_HOURS |= {"CEST": 2, "EET": 2, "EEST": 3}
# For a programme in all the forms that it takes, and for each character of a new name.
_PROGRAMME_BYTES, _CHARACTER_BYTES = 320, 16
_RESERVED_TOGETHER = 4096


@dataclass
class Schedule:
    names: list[str] = field(default_factory=list)
    # For each programme in turn: its start and stop since 1970, and its title's number.
    programmes: "array[int]" = field(default_factory=lambda: array("q"))


class Xmltv:
    """Raises BadInputError. `zone` is for times that have none, which XMLTV takes for UTC."""

    def __init__(self, content: bytes, language: str = "", zone: tzinfo | None = None) -> None:
        self.schedules: dict[str, Schedule] = {}
        # Their numbers. Each has the title to show, and then a line for each other language.
        self.titles: dict[str, int] = {}
        self._language, self._zone = _primary(language), zone
        self._seconds = lru_cache(2**16)(self._read_time)
        self._count = self._characters = 0
        self._lacks_zone = False
        self._skipped, self._first_fault = 0, ""
        read_entries(content, self._take)
        if not self._count:
            cause = f" that can be read; {self._first_fault}" if self._first_fault else ""
            raise BadInputError(f"the guide has no programme{cause}")

    def notes(self) -> Iterator[str]:
        if self._skipped:
            yield f"programmes left out: {self._skipped:,}; the first is on {self._first_fault}"
        if self._lacks_zone and not self._zone:
            yield "times without an offset were taken as UTC; give a time zone if they are local"

    def _take(self, entry: Entry) -> None:
        if entry.tag == "channel":
            if guide_id := entry.attributes.get("id", "").strip():
                self._schedule(guide_id).names = [*dict.fromkeys(n for _, n in entry.names)]
            return
        try:
            self._add_programme(entry)
        except ValueError as error:
            self._skipped += 1
            self._first_fault = self._first_fault or f"line {entry.line}: {error}"

    def _add_programme(self, entry: Entry) -> None:
        given, names = entry.attributes, entry.names
        guide_id, stop_text = given.get("channel", "").strip(), given.get("stop", "").strip()
        if not (guide_id and names):
            raise ValueError(f"it has no {'title' if guide_id else 'channel'}")
        start = self._seconds(given.get("start", "").strip()[:40])
        stop = self._seconds(stop_text[:40]) if stop_text else NO_STOP
        if stop_text and stop <= start:
            raise ValueError("it does not stop after it starts")
        if self._language:
            names = sorted(names, key=lambda name: _primary(name[0]) != self._language)
        title = "\n".join(dict.fromkeys(name for _, name in names))
        if title not in self.titles:
            self._characters += len(title)
        number = self.titles.setdefault(title, len(self.titles))
        self._schedule(guide_id).programmes.extend((start, stop, number))
        self._count += 1
        if self._count > MAX_GUIDE_PROGRAMMES:
            raise BadInputError(f"the limit is {MAX_GUIDE_PROGRAMMES:,} programmes")
        if not self._count % _RESERVED_TOGETHER:
            size = _RESERVED_TOGETHER * _PROGRAMME_BYTES + self._characters * _CHARACTER_BYTES
            reserve(size, "reading the guide", "split it")
            self._characters = 0

    def _schedule(self, guide_id: str) -> Schedule:
        if guide_id not in self.schedules:
            if len(self.schedules) >= MAX_GUIDE_CHANNELS:
                raise BadInputError(f"the limit is {MAX_GUIDE_CHANNELS:,} channels in a guide")
            if len(guide_id) > MAX_NAME_CHARACTERS:
                raise BadInputError(f"a channel's id is over {MAX_NAME_CHARACTERS} characters")
            self.schedules[guide_id] = Schedule()
        return self.schedules[guide_id]

    def _read_time(self, text: str) -> int:
        fault = ValueError(f"{text!r} is not a time like 20260304180000 +0100")
        if not (found := _TIME.fullmatch(text.upper())):
            raise fault
        year, month, day, hour, minute, second = (int(part or 0) for part in found.groups()[:6])
        name, sign, hours, minutes = found.groups()[6:]
        try:
            if sign:
                offset = timedelta(hours=int(sign + hours), minutes=int(sign + (minutes or "0")))
                zone: tzinfo = timezone(offset)
            elif name:
                zone = timezone(timedelta(hours=_ZONE_HOURS[name]))
            else:
                zone, self._lacks_zone = self._zone or UTC, True
            seconds = int(datetime(year, month, day, hour, minute, second, 0, zone).timestamp())
        except (KeyError, ValueError, OverflowError):
            raise fault from None
        if seconds not in AIR_SECONDS:
            raise fault
        return seconds


def _primary(language: str) -> str:
    """Makes "fr" of "fr_FR"."""
    return re.split("[-_]", language.strip().lower())[0]
