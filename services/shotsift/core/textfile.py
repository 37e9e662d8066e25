"""Reads the text files that users write."""

import csv
import gzip
import re
import zlib
from collections.abc import Iterator
from pathlib import Path

from shotsift.core.errors import BadInputError
from shotsift.core.limits import MAX_TEXT_FILE_BYTES

_QUOTED_CELL = re.compile(r'(?<![^\n,;\t])"(?:[^"]|"")*+"(?![^\n,;\t])')


def read_text(path: Path, limit: int = MAX_TEXT_FILE_BYTES) -> str:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig") as file:
            text = file.read(limit + 1)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise BadInputError(f"{path}: not a whole gzip file") from error
    except OSError as error:
        raise BadInputError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise BadInputError(f"{path}: not UTF-8 text; save it as UTF-8") from error
    if len(text) > limit:
        raise BadInputError(f"{path}: larger than the limit of {limit >> 20} MiB")
    if "\0" in text:
        raise BadInputError(f"{path}: not UTF-8 text; save it as UTF-8")
    return text


def numbered_rows(text: str) -> Iterator[tuple[int, str]]:
    """Yields each row with its first line's number. A quoted cell's line breaks become spaces."""
    number, marked = 1, _QUOTED_CELL.sub(lambda cell: cell[0].replace("\n", "\0"), text)
    for row in marked.splitlines():
        yield number, row.replace("\0", " ")
        number += 1 + row.count("\0")


def delimiter_of(line: str) -> str:
    unquoted = _QUOTED_CELL.sub("", line)
    return next((mark for mark in "\t;" if mark in unquoted), ",")


def split_cells(line: str, delimiter: str = "") -> list[str]:
    """Splits a row as a spreadsheet saves it, with tabs, semicolons or commas."""
    delimiter = delimiter or delimiter_of(line)
    try:
        (cells,) = csv.reader([line], delimiter=delimiter, skipinitialspace=True)
    except csv.Error as error:
        raise BadInputError(f"a line cannot be read: {error}") from None
    return [cell.strip() for cell in cells]
