"""Reads labelled shots: a table, TRECVID's annotations, or qrels."""

import re
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from shotsift.core.errors import BadInputError
from shotsift.core.folding import concept_name
from shotsift.core.textfile import read_text, split_cells
from shotsift.evaluation.runs import MAX_RUN_BYTES, plain_topic

_KEY_FRAME = re.compile(r"_n?rkf(_\d+)?(\.\w+)?$")
_VERDICTS: dict[str, bool | None] = {
    **dict.fromkeys(("1", "+1", "1.0", "p", "y", "yes", "true", "right", "positive"), True),
    **dict.fromkeys(("0", "0.0", "-1", "n", "no", "false", "wrong", "negative"), False),
    **dict.fromkeys(("s", "skip", "skipped", ""), None),
}
_SHOT_HEADINGS = ("shot", "shot_id", "shot id", "id")
_CONCEPT_HEADINGS = ("concept", "name", "class", "category")
_VERDICT_HEADINGS = ("label", "judgement", "judgment", "relevant", "right", "verdict")


def read_labels(
    path: Path, concept: str = "", topics: Mapping[str, str] | None = None
) -> dict[str, dict[str, bool]]:
    """Returns, for each concept, whether each shot shows it. Shot ids are in lower case.

    `concept` is for rows that name none, and `topics` names the concepts of qrels.
    """
    labels: dict[str, dict[str, bool]] = defaultdict(dict)
    names = {plain_topic(number): text for number, text in (topics or {}).items()}
    columns: list[int | None] = []
    for number, line in enumerate(read_text(path, MAX_RUN_BYTES).lower().splitlines(), 1):
        cells = split_cells(line) if re.search(r"[,;\t]", line) else line.split()
        if not any(cells) or cells[0].startswith(("#", "sep=")):
            continue
        if not (labels or columns) and set(cells) & set(_SHOT_HEADINGS):
            columns = _columns(path, cells)
            continue
        try:
            shot, name, verdict = _by_heading(cells, columns) if columns else _row(cells, names)
            if verdict not in _VERDICTS:
                raise BadInputError(
                    f"{verdict[:40]!r} is no verdict; use yes or no, P or N, 1 or 0"
                )
            if (shows := _VERDICTS[verdict]) is None:
                continue
            if not (name := concept_name(name or concept)):
                raise BadInputError("the row names no concept; give one with --concept")
            shot = _KEY_FRAME.sub("", shot)
            # One key frame that shows it is enough, as with scores.
            labels[name][shot] = shows or labels[name].get(shot, False)
        except BadInputError as error:
            raise BadInputError(f"{path}, line {number}: {error}") from None
    if not labels:
        raise BadInputError(f"{path}: the file has no labels")
    return dict(labels)


def _columns(path: Path, cells: list[str]) -> list[int | None]:
    """Returns the columns of the shot, the concept and the verdict, with None for any missing."""
    headings = (_SHOT_HEADINGS, _CONCEPT_HEADINGS, _VERDICT_HEADINGS)
    columns = [next((cells.index(h) for h in some if h in cells), None) for some in headings]
    others = [at for at, cell in enumerate(cells) if cell and at not in columns]
    if columns[2] is None and others:
        if len(others) > 1:
            raise BadInputError(f"{path}: head the column of yes and no with the word label")
        columns[2] = others[0]
    return columns


def _by_heading(cells: list[str], columns: list[int | None]) -> tuple[str, str, str]:
    shot, name, verdict = ("" if at is None or at >= len(cells) else cells[at] for at in columns)
    if columns[1] is None and verdict not in _VERDICTS:
        return shot, verdict, "yes"  # Its "label" column holds concepts.
    return shot, name, "yes" if columns[2] is None else verdict


def _row(cells: list[str], topics: Mapping[str, str]) -> tuple[str, str, str]:
    """Returns the shot, the concept and the verdict of a row in a file without headings."""
    while not cells[-1] and len(cells) != 3:
        cells.pop()
    match cells:
        case [topic, "0" | "q0", shot, *_, judgement] if judgement.lstrip("-").isdecimal():
            if not topics:
                raise BadInputError("qrels need --topics, whose texts name the concepts")
            name = topics.get(plain_topic(topic), "").lower()
            is_judged = name and int(judgement) >= 0
            return shot, name, ("yes" if int(judgement) else "no") if is_judged else "skip"
        case [_, _, name, _, shot, verdict]:
            return shot, name, verdict
        case [shot, verdict, ""] if verdict in _VERDICTS:
            return shot, "", verdict
        case [shot, name, verdict]:
            return shot, name, verdict
        case [shot, last]:
            return (shot, "", last) if last in _VERDICTS else (shot, last, "yes")
        case [shot]:
            return shot, "", "yes"
    raise BadInputError("expected a shot's id, a concept and yes or no, with commas between")
