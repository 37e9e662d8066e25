"""Reads the text files that users write."""

from pathlib import Path

from shotsift.core.errors import BadInputError
from shotsift.core.limits import MAX_TEXT_FILE_BYTES


def read_text(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_TEXT_FILE_BYTES + 1)
    except OSError as error:
        raise BadInputError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise BadInputError(f"{path}: not UTF-8 text; save it as UTF-8") from error
    if len(text) > MAX_TEXT_FILE_BYTES:
        raise BadInputError(f"{path}: larger than the limit of {MAX_TEXT_FILE_BYTES >> 20} MiB")
    if "\0" in text:
        raise BadInputError(f"{path}: not UTF-8 text; save it as UTF-8")
    return text
