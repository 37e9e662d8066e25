"""Finds the rows and cells of a category list, among its title, its heading and its remarks."""

import json
import re
from collections.abc import Callable, Iterator, Sequence, Set
from pathlib import Path

from shotsift.core.errors import BadInputError
from shotsift.core.folding import fold
from shotsift.core.textfile import delimiter_of, numbered_rows, read_text, split_cells

Warn = Callable[[str], None]
_HEADINGS = frozenset(
    "id index number no name label class category concept keyword word term synonym".split()
)
_REMARKS = frozenset("remark note comment description definition".split())
_MAX_TITLE_ROWS = 3


def read_rows(path: Path, warn: Warn) -> Iterator[tuple[int, list[str]]]:
    """Yields the number and the cells of each line that may name a concept."""
    text, is_json = read_text(path), path.suffix.lower() == ".json"
    lines = dict(enumerate(_json_lines(path, text), 1) if is_json else numbered_rows(text))
    rows = {n: re.sub(r"(^|\s)#.*", "", line).strip() for n, line in lines.items()}
    rows = {n: row for n, row in rows.items() if fold(row) and not re.match("(?i)sep=|```", row)}
    try:
        for number in () if is_json else _title_rows(path, lines, rows):
            warn(f"{path}, line {number}: {lines[number].strip()[:80]!r} is taken for a title")
            del rows[number]
        first = split_cells(next(iter(rows.values()), ""))
    except BadInputError as error:
        raise BadInputError(f"{path}: {error}") from None
    # A number before every name counts the lines. Before only some, it belongs to the name.
    is_numbered = len(rows) > 1 and all(re.match(r"\d+ ", row) for row in list(rows.values())[1:])
    has_heading, remarks = _is_heading(first), _remark_columns(first)
    # Remarks are prose, whose commas and semicolons part nothing.
    delimiter = delimiter_of(next(iter(rows.values()))) if remarks else ""
    for number, row in list(rows.items())[has_heading:]:
        try:
            row = re.sub(r"^(\d+) ", rf"\1{delimiter or chr(9)}", row) if is_numbered else row
            cells = split_cells(row, delimiter)
        except BadInputError as error:
            raise BadInputError(f"{path}, line {number}: {error}") from None
        yield number, [cell for at, cell in enumerate(cells) if at not in remarks]


def _title_rows(path: Path, lines: dict[int, str], rows: dict[int, str]) -> list[int]:
    """Finds the first few rows of one cell, above a heading or above a table's only empty rows."""
    numbers = list(rows)
    empty = [n for n, line in lines.items() if not fold(line) and numbers and n < numbers[-1]]
    for count, below in enumerate(numbers[1 : _MAX_TITLE_ROWS + 1], 1):
        if len(_filled(rows[numbers[count - 1]])) > 1 or _is_heading(_filled(rows[numbers[0]])):
            break
        cells, gap = _filled(rows[below]), [n for n in empty if numbers[count - 1] < n < below]
        if _is_heading(cells) and (gap or len(cells) > 1):
            return numbers[:count]
        # In plain text, and in a list of several groups, an empty line only parts concepts.
        if gap and gap[-1] == empty[-1] and len(numbers) > 2 * count:
            is_table = path.suffix.lower() in (".csv", ".tsv") or any(lines[n] for n in gap)
            return numbers[:count] if is_table else []
    return []


def _remark_columns(first_row: Sequence[str]) -> set[int]:
    """Beside a concept, only a word such as "Remarks" heads a column: "note" may be a synonym."""
    columns = {at for at, cell in enumerate(first_row) if cell and _is_heading([cell], _REMARKS)}
    if _is_heading(first_row):
        return columns
    return {at for at in columns if at and re.fullmatch(r"[A-Z]\w+[sS]", first_row[at])}


def _filled(row: str) -> list[str]:
    return [cell for cell in split_cells(row) if fold(cell)]


def _is_heading(cells: Sequence[str], known: Set[str] = _HEADINGS | _REMARKS) -> bool:
    words = {word.removesuffix("s") for cell in cells for word in fold(cell).split()}
    return words <= {heading.removesuffix("s") for heading in known}


def _json_lines(path: Path, text: str) -> list[str]:
    """Reads labels from a JSON list, or from an object whose keys are the outputs' numbers."""
    try:
        labels = json.loads(text)
        if isinstance(labels, dict):
            labels = [labels[key] for key in sorted(labels, key=int)]
        return [" ".join(label) if isinstance(label, list) else label.strip() for label in labels]
    except (ValueError, TypeError, AttributeError, RecursionError):
        raise BadInputError(f"{path}: not a JSON list of labels, or an object of them") from None
