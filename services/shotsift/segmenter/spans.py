"""Shots that are given instead of detected: TRECVID master shot references."""

import itertools
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from shotsift.core.errors import BadInputError
from shotsift.core.textfile import delimiter_of, numbered_rows, read_text, split_cells
from shotsift.v1.records_pb2 import Shot

_V3C_COLUMNS = ["startframe", "starttime", "endframe", "endtime"]
_IACC_COLUMNS = ["startframe", "endframe"]
_SEPARATOR = re.compile(r"[\s,;\"']+")
_SEMICOLON = re.compile(r"[\t;]")


@dataclass(frozen=True)
class Span:
    """A shot's times, in seconds from the source's first frame. The end is exclusive."""

    number: int
    start_seconds: float
    end_seconds: float
    shot_id: str

    @classmethod
    def of(cls, shot: Shot) -> "Span":
        return cls(shot.number, shot.start_seconds, shot.end_seconds, shot.shot_id)

    def has_length(self) -> bool:
        return self.start_seconds < self.end_seconds


@dataclass(frozen=True)
class ShotList:
    """Each row's first and last frame, in seconds if `timed` and as frame numbers otherwise."""

    rows: list[tuple[float, float]]
    timed: bool

    def spans(self, video_name: str, frame_rate: float) -> list[Span]:
        scale = 1 if self.timed else 1 / frame_rate
        # A list in seconds may give the next shot's start as a shot's end.
        follows = [first for first, _ in self.rows[1:]] + [math.inf]
        return [
            Span(
                number,
                round(first * scale, 6),
                round(
                    last if self.timed and first < last == after else last * scale + 1 / frame_rate,
                    6,
                ),
                f"shot{video_name}_{number}",
            )
            for number, ((first, last), after) in enumerate(zip(self.rows, follows, strict=True), 1)
        ]


def find_shot_list(folder: Path, video: Path) -> Path:
    names = [video.stem + suffix for suffix in (".tsv", ".msb", ".csv", ".txt")]
    for name in names:
        if (folder / name).exists():
            return folder / name
    raise BadInputError(f"{video}: {folder} has none of {', '.join(names)}")


def read_shot_list(path: Path) -> ShotList:
    """Reads V3C's four columns or IACC's two. Row n is shot n, even if it is empty."""
    columns: list[str] = []
    rows: list[tuple[float, float]] = []
    for line_number, line in _without_extra_columns(path):
        # Between tabs or semicolons, a comma can only be a decimal mark.
        spelled = line.replace(",", ".") if _SEMICOLON.search(line) else line
        cells = [cell for cell in _SEPARATOR.split(spelled) if cell]
        if not cells or cells[0].startswith("#"):
            continue
        numbers = _numbers(cells)
        if not rows and numbers is None and not cells[0][0].isdigit():
            columns = _header(line) or columns
            continue
        columns = columns or (_IACC_COLUMNS if len(cells) == 2 else _V3C_COLUMNS)
        if numbers is None or len(numbers) != len(columns):
            raise BadInputError(
                f"{path}, line {line_number}: expected numbers for {', '.join(columns)}; "
                f"found {line.strip()[:80]!r}"
            )
        row = dict(zip(columns, numbers, strict=True))
        if not all(row[name].is_integer() for name in row if name.endswith("frame")):
            raise BadInputError(
                f"{path}, line {line_number}: a frame number is not whole; "
                "for seconds, add the header starttime endtime"
            )
        unit = "time" if "starttime" in row else "frame"
        rows.append((row[f"start{unit}"], row[f"end{unit}"]))
    if not rows:
        raise BadInputError(f"{path}: the shot list has no shots")
    filled = [(number, row) for number, row in enumerate(rows, 1) if row[0] <= row[1]]
    for (_, earlier), (number, later) in itertools.pairwise(filled):
        if later[0] < earlier[0]:
            raise BadInputError(f"{path}: shot {number} starts before the one above it")
    return ShotList(rows, timed="starttime" in columns)


def _without_extra_columns(path: Path) -> Iterator[tuple[int, str]]:
    """Yields the numbered lines. Under a header that names other columns too, those are cut out."""
    kept: list[int] = []
    delimiter, is_above_shots = "", True
    for number, line in numbered_rows(read_text(path)):
        is_above_shots = is_above_shots and not re.match(r"[\s,;\"']*\d", line)
        try:
            if is_above_shots and not kept and (found := _shot_columns(line)):
                delimiter, kept = found
            if kept and not line.lstrip().startswith("#"):
                cells = split_cells(line, delimiter)
                line = "\t".join(cells[at] for at in kept if at < len(cells))
        except BadInputError as error:
            raise BadInputError(f"{path}, line {number}: {error}") from None
        yield number, line


def _shot_columns(line: str) -> tuple[str, list[int]] | None:
    """If the line is a header with other columns, gives its delimiter and the shots' columns."""
    for delimiter in (delimiter_of(line), " "):
        names = [
            re.sub(r"\(.*\)|[^a-z]", "", cell.lower()) for cell in split_cells(line, delimiter)
        ]
        kept = [at for at, name in enumerate(names) if name in _V3C_COLUMNS]
        if len(kept) < len(names) and _header(" ".join(names[at] for at in kept)):
            return delimiter, kept
    return None


def _header(line: str) -> list[str]:
    """Returns the column names if the line is a header, in any order, case or spacing."""
    names = re.findall(r"(?:start|end)(?:frame|time)", re.sub(r"[^a-z]", "", line.lower()))
    known = (_V3C_COLUMNS, _IACC_COLUMNS, ["starttime", "endtime"])
    return names if any(sorted(names) == sorted(layout) for layout in known) else []


def _numbers(cells: list[str]) -> list[float] | None:
    try:
        numbers = [float(cell) for cell in cells]
    except ValueError:
        return None
    return numbers if all(map(math.isfinite, numbers)) else None
