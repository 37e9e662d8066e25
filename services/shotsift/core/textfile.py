"""Reads the text files that users write."""

import csv
import gzip
import zlib
from pathlib import Path

from shotsift.core.errors import BadInputError
from shotsift.core.limits import MAX_TEXT_FILE_BYTES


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


def split_cells(line: str) -> list[str]:
    """Splits a row as a spreadsheet saves it, with tabs, semicolons or commas."""
    delimiter = next((mark for mark in "\t;" if mark in line), ",")
    try:
        (cells,) = csv.reader([line], delimiter=delimiter, skipinitialspace=True)
    except csv.Error as error:
        raise BadInputError(f"a line cannot be read: {error}") from None
    return [cell.strip() for cell in cells]
