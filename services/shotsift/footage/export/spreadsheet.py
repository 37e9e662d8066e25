"""Writes CSV in which no text can be run as a formula."""

import csv
import io
import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache

Cell = str | int | float | None


def csv_bytes(header: Sequence[str], rows: Iterable[Sequence[Cell]]) -> bytes:
    """Returns UTF-8 with the byte order mark that Excel needs. Pass numbers as numbers."""
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(map(_inert, header))
    inert = lru_cache(1024)(_inert)  # Channels and times come again and again.
    writer.writerows([inert(c) if isinstance(c, str) else c for c in row] for row in rows)
    return text.getvalue().encode("utf-8-sig", "replace")


def _inert(cell: str) -> str:
    """Escapes a cell that starts like a formula, which a spreadsheet would run even in quotes."""
    cell = cell.replace("\0", "")
    start = unicodedata.normalize("NFKC", cell).lstrip()
    is_formula = start.startswith(("=", "+", "-", "@")) or cell.startswith(("\t", "\r", "\n"))
    return f"'{cell}" if is_formula else cell
