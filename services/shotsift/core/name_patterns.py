"""Reads a channel and an air time from a file's path, by a pattern or in the recorders' forms."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import PurePath
from typing import NamedTuple
from zoneinfo import ZoneInfo

from shotsift.core.limits import MAX_NAME_CHARACTERS

OFF = "off"
CHANNEL = "{channel}"
_FIELDS = {
    **dict.fromkeys(("%y", "%m", "%d", "%H", "%M", "%S"), r"\d\d"),
    "%Y": r"\d{4}",
    "%j": r"\d{3}",
    "%b": "[a-z]{3}",
    "%I": r"\d\d?",
    "%p": "[ap]m",
    "%z": r"Z|[+-]\d\d:?\d\d",
    "%s": r"\d{9,10}",
}
_WILDCARDS = {"*": ".*?", CHANNEL: "(?P<channel>.+?)"}
_USUAL = re.compile(
    r"""(?<!\d) (?P<Y>(?:19|20)\d\d) (?P<dash>[-_.]?) (?P<m>\d\d) (?P=dash) (?P<d>\d\d)
    (?P<gap>[-_.T ]|\ -\ |\ at\ |)
    (?P<H>\d\d) (?P<colon>[-_.:h]?) (?P<M>\d\d) (?: (?:(?P=colon)|m) (?P<S>\d\d) s? )?
    (?: (?P<utc>[-_ ]?(?:UTC|GMT|Z)) | (?P<z>[+-]\d\d:?\d\d) )? (?![a-z\d])""",
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)
# What would make the time before it mean something else.
_DOUBT = re.compile(r"[-_. ]?[ap]m(?![a-z])|\+\d|(?<=UTC|GMT)-\d", re.IGNORECASE)


class Named(NamedTuple):
    channel: str = ""
    # It has a zone only if the name states one.
    time: datetime | None = None


def checked_pattern(text: str) -> str:
    """Returns the pattern. A ValueError's message follows "it must be"."""
    if text.strip().lower() in ("", OFF):
        return text.strip().lower()
    _compiled(text)
    return text


def checked_zone(text: str) -> str:
    """Returns the zone's name. A ValueError's message follows "it must be"."""
    name = "UTC" if text.strip().upper() in ("UTC", "Z") else text.strip()
    with suppress(KeyError, ValueError, OSError):
        return name and ZoneInfo(name).key
    raise ValueError("a time zone such as UTC or Europe/Berlin")


def read_name(path: PurePath, pattern: str) -> Named | None:
    """Returns what a path says, or None if it does not fit. No pattern means the usual forms."""
    if pattern == OFF:
        return None
    with suppress(ValueError):  # There is no such date.
        return _by_pattern(path, pattern) if pattern else _usual(path.stem)
    return None


def _usual(name: str) -> Named | None:
    """Takes only a date with the year first and a time of day, and only if the name has one."""
    found = [*_USUAL.finditer(name)]
    if len(found) != 1 or _DOUBT.match(name, (match := found[0]).end()):
        return None
    # In 20260304_0600-0700, the last part may be the end of the recording or a zone.
    if (match["z"] or "").startswith("-") and match["gap"].upper() != "T":
        return None
    # And 20260304_0002 is more likely the day's second file.
    if match["H"] == "00" and int(match["M"]) % 15 and not (match["S"] or match["colon"]):
        return None
    fields = {f"%{key}": match[key] for key in "YmdHMSz" if match[key]}
    return Named(time=_time(fields | ({"%z": "Z"} if match["utc"] else {})))


def _by_pattern(path: PurePath, pattern: str) -> Named | None:
    parts = _compiled(pattern)
    if len(path.parts) < len(parts):
        return None
    fields: dict[str, str] = {}
    for at, (part, name) in enumerate(zip(parts, path.parts[-len(parts) :], strict=True), 1):
        # The file's suffix need not be in the pattern.
        match = (part.fullmatch(path.stem) if at == len(parts) else None) or part.fullmatch(name)
        if not match:
            return None
        fields |= match.groupdict()
    channel = "".join(c if c.isprintable() else " " for c in fields.pop("channel", ""))
    times = {f"%{key[0]}": value for key, value in fields.items()}
    return Named(" ".join(channel.split()), _time(times) if times else None)


def _time(fields: dict[str, str]) -> datetime:
    if "%s" in fields:
        return datetime.fromtimestamp(int(fields["%s"]), UTC)
    time = datetime.strptime(" ".join(fields.values()).upper(), " ".join(fields))
    if not 1900 <= time.year < 2100:
        raise ValueError
    return time


@lru_cache
def _compiled(pattern: str) -> list[re.Pattern[str]]:
    """Gives an expression for each of the last folders of a path, and one for the file's name."""
    if len(pattern) > MAX_NAME_CHARACTERS:
        raise ValueError(f"a pattern of at most {MAX_NAME_CHARACTERS} characters")
    parts = [re.findall(r"%.?|\{\w*\}|.", part) for part in pattern.split("/") if part]
    _check([token for part in parts for token in part])
    return [re.compile(_expression(part), re.IGNORECASE | re.DOTALL) for part in parts]


def _check(tokens: list[str]) -> None:
    fields = {token for token in tokens if token[0] == "%" or len(token) > 1} - {"%%"}
    if unknown := fields - {*_FIELDS, CHANNEL}:
        known = " ".join([CHANNEL, *sorted(_FIELDS, key=str.lower)])
        raise ValueError(f"a pattern without {min(unknown)}; its fields are {known}")
    if not fields or tokens.count(CHANNEL) > 1:
        raise ValueError("a pattern such as {channel}_%Y%m%d_%H%M%S, or off")
    has_day = "%j" in fields or ("%d" in fields and bool(fields & {"%m", "%b"}))
    if fields - {CHANNEL} and not ("%s" in fields or (has_day and fields & {"%Y", "%y"})):
        raise ValueError("a pattern whose time has a year, a month and a day, as %Y%m%d does")
    if ("%I" in fields) != ("%p" in fields):
        raise ValueError("a pattern that has both %I and %p, or neither")


def _expression(tokens: list[str]) -> str:
    """Each wildcard but the last takes the least that it can, so that no name takes long."""
    stretches = [""]
    for at, token in enumerate(tokens):
        if token in _WILDCARDS:
            stretches.append(_WILDCARDS[token])
        elif token in _FIELDS:
            stretches[-1] += f"(?P<{token[1]}{at}>{_FIELDS[token]})"
        else:
            stretches[-1] += "." if token == "?" else re.escape(token[-1])
    return "".join(f"(?>{stretch})" for stretch in stretches[:-1]) + stretches[-1]
