"""Fits a table to the terminal. Through a pipe, it is printed whole."""

import shutil
import sys
from collections.abc import Iterator, Sequence

from shotsift.cli.text import printable, table_lines

_GAP, _INDENT, _LEAST_PATH = 2, 6, 18

# A row of one cell, such as a gap, runs across the table.
Row = Sequence[str]


def terminal_width() -> int | None:
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else None


def print_fitted(header: Row, rows: Sequence[Row], *, optional: Row = (), below: Row = ()) -> None:
    for line in fitted_lines(header, rows, terminal_width(), optional=optional, below=below):
        print(line)


def fitted_lines(
    header: Row, rows: Sequence[Row], width: int | None, *, optional: Row = (), below: Row = ()
) -> Iterator[str]:
    """Takes these steps until the table fits.

    The columns named in `below` move to lines of their own, under each row. The `source` loses its
    start. The `optional` columns go, one at a time. The last columns move under each row too, but
    stay whole, as they may be ids.
    """
    from rich.cells import cell_len

    full = [[*map(printable, row)] for row in rows if len(row) > 1]
    columns = dict(zip(header, map(list, zip(*full, strict=True)), strict=False))
    columns = {name: cells for name, cells in columns.items() if any(cells)}
    widths = {name: max(map(cell_len, [name, *cells])) for name, cells in columns.items()}
    moved: dict[str, list[str]] = {}

    def excess() -> int:
        return sum(widths[name] + _GAP for name in columns) - _GAP - width if width else 0

    def is_too_wide() -> bool:
        return excess() > (max(widths["source"] - _LEAST_PATH, 0) if "source" in columns else 0)

    if excess() > 0:
        moved = {name: columns.pop(name) for name in below if name in columns}
    for name in optional:
        if is_too_wide():
            columns.pop(name, None)
    while is_too_wide() and len(columns) > 1:
        moved = dict([columns.popitem()]) | moved
    if excess() > 0 and "source" in columns:
        room = max(widths["source"] - excess(), _LEAST_PATH)
        columns["source"] = [_cut(cell[::-1], room)[::-1] for cell in columns["source"]]
    lines = table_lines([*columns], [*zip(*columns.values(), strict=True)])
    yield from [next(lines)] if columns else []
    numbers = iter(range(len(full)))
    for row in rows:
        if len(row) == 1:
            yield _cut(printable(row[0]), width) if width else printable(row[0])
            continue
        yield next(lines)
        at = next(numbers)
        for name, cells in moved.items():
            if cells[at] and width:
                text = f"{name}: {cells[at]}"
                yield " " * _INDENT + (_cut(text, width - _INDENT) if name in below else text)


def _cut(text: str, width: int) -> str:
    from rich.cells import cell_len, set_cell_size

    return text if cell_len(text) <= width else set_cell_size(text, max(width - 1, 0)) + "…"
