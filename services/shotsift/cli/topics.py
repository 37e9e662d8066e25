"""Reads a topics file: `NUMBER text` a line."""

import re
from pathlib import Path

from shotsift.core.errors import BadInputError
from shotsift.core.textfile import read_text

_LINE = re.compile(r"(\d+)[\s,;:.]\s*(?:find\s+shots\s+of\s+)?(\S.*)", re.IGNORECASE)


def read_topics(path: Path) -> dict[str, str]:
    topics: dict[str, str] = {}
    for line_number, raw in enumerate(read_text(path).splitlines(), 1):
        line = raw.strip()
        if not line or line.startswith("#"):
            continue
        match = _LINE.fullmatch(line)
        if not match:
            raise BadInputError(
                f"{path}, line {line_number}: expected a number and a query; found {line[:80]!r}"
            )
        if match[1] in topics:
            raise BadInputError(f"{path}, line {line_number}: topic {match[1]} comes twice")
        topics[match[1]] = match[2]
    if not topics:
        raise BadInputError(f"{path}: the file has no topics")
    return topics
