"""Reads a time as people type it."""

import re
from datetime import UTC, date, datetime, time, timedelta

from shotsift.core.errors import BadInputError
from shotsift.core.limits import AIR_SECONDS

Time = datetime | date | str

_DAYS_AGO = {"TODAY": 0, "YESTERDAY": 1}
_UNIT_SECONDS = {"W": 604_800, "D": 86_400, "H": 3600, "M": 60, "MIN": 60, "S": 1}
_AMOUNT = r"(\d{1,12}(?:\.\d{1,9})?) ?(MIN|[WDHMS]) ?"
_DURATION = re.compile(rf"(?:{_AMOUNT}){{1,5}}")
_AGO = re.compile(rf"{_DURATION.pattern}(?:AGO)?")
_DAY_AND_CLOCK = re.compile(r"(TODAY|YESTERDAY)?[ T]?(\d\d?:\d\d\S*)?")


def read_time(given: Time, now: datetime | None = None) -> datetime:
    """Gives it in UTC. A time without a zone is local, and a day stands for its start.

    Text is ISO 8601, `now`, `today`, `yesterday 18:30`, `18:30`, or a while ago such as `2h`.
    """
    try:
        moment = _parse(given, now or datetime.now(UTC)) if isinstance(given, str) else given
        if not isinstance(moment, datetime):
            moment = datetime.combine(moment, time())
        moment = moment.astimezone(UTC)
        if int(moment.timestamp()) in AIR_SECONDS:
            return moment
    except (ValueError, OverflowError):
        pass
    raise BadInputError(
        f"{str(given)[:60]!r} is not a time like 2026-03-04, 2026-03-04T18:30, 2026-03-04T18:30Z, "
        "yesterday, yesterday 18:30 or 2h"
    )


def read_duration(given: str) -> float:
    """Gives the seconds in text such as `90s`, `10m` or `1h30m`. A plain number is seconds."""
    text = given.strip().upper()
    text += "S" if text.replace(".", "", 1).isdecimal() else ""
    if not _DURATION.fullmatch(text):
        raise BadInputError(f"{given[:60]!r} is not a length of time like 90s, 10m or 1h30m")
    return sum(float(amount) * _UNIT_SECONDS[unit] for amount, unit in re.findall(_AMOUNT, text))


def _parse(text: str, now: datetime) -> datetime:
    text = " ".join(text.upper().split())
    if text == "NOW":
        return now
    if _AGO.fullmatch(text):
        return now - timedelta(seconds=read_duration(text.removesuffix("AGO")))
    if (found := _DAY_AND_CLOCK.fullmatch(text)) and any(found.groups()):
        day = now.astimezone().date() - timedelta(_DAYS_AGO[found[1] or "TODAY"])
        clock = re.sub(r"^(?=\d:)", "0", found[2] or "00:00")
        return datetime.combine(day, time.fromisoformat(clock))
    return datetime.fromisoformat(text)


def check_period(since: float, until: float) -> None:
    if since >= until:
        raise BadInputError("since must be earlier than until")
