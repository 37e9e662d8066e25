"""Reads a topics file: `NUMBER text` a line."""

import re
from pathlib import Path

from shotsift.core.errors import BadInputError
from shotsift.core.textfile import read_text

_LINE = re.compile(r"(\d+)[\s,;:.]\s*(?:find\s+shots\s+of\s+)?(\S.*)", re.IGNORECASE)
_HEADING = re.compile(r'"?(topic|number|id|num|no|qid|query)\w*\b[^\d]*$', re.IGNORECASE)
_SPREADSHEET_ROW = re.compile(r'"?(\d+)"?[,;\t](.*?)[,;\t]*')


def read_topics(path: Path) -> dict[str, str]:
    topics: dict[str, str] = {}
    for line_number, raw in enumerate(read_text(path).splitlines(), 1):
        line = raw.strip()
        if not line.strip(",;") or line.startswith("#"):
            continue
        match = _LINE.fullmatch(_unquoted(line))
        if not (match or topics) and _HEADING.match(line):
            continue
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


def _unquoted(line: str) -> str:
    """A spreadsheet quotes a cell that has a comma or a quotation mark, and doubles the latter."""
    if not (row := _SPREADSHEET_ROW.fullmatch(line)):
        return line
    cell = re.fullmatch(r'"((?:[^"]|"")*)"', row[2])
    is_quoted = cell and (line.startswith('"') or re.search(r'[,;"]', cell[1]))
    text = cell[1].replace('""', '"') if cell and is_quoted else row[2]
    return f"{row[1]} {text}"
