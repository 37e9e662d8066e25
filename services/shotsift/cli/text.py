"""Formats messages and tables for a terminal."""

import sys
from collections.abc import Iterator, Sequence


def printable(text: str) -> str:
    """Spells out control characters, so that a file's name cannot steer the terminal."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def say(message: str, *, lines: bool = False) -> None:
    """Prints to standard error, on one line unless `lines` is set."""
    parts = message.split("\n") if lines else [message]
    print("\n".join(map(printable, parts)), file=sys.stderr, flush=True)


def clock(seconds: float) -> str:
    minutes, hundredths = divmod(round(seconds * 100), 6000)
    return f"{minutes // 60}:{minutes % 60:02}:{hundredths / 100:05.2f}"


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    print("\n".join(table_lines(header, rows)))


def table_lines(header: Sequence[str], rows: Sequence[Sequence[str]]) -> Iterator[str]:
    """Yields a table's lines, without empty columns. A row is never wrapped, so grep works."""
    from rich.cells import cell_len

    table = [header, *([printable(cell) for cell in row] for row in rows)]
    columns = [column for column in zip(*table, strict=True) if any(column[1:])]
    widths = [max(map(cell_len, column)) for column in columns]
    for row in zip(*columns, strict=True):
        cells = (cell + " " * (n - cell_len(cell)) for cell, n in zip(row, widths, strict=True))
        yield "  ".join(cells).rstrip()
