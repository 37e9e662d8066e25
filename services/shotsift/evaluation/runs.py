"""Reads runs and qrels, and writes runs, in TREC's lines and TRECVID's XML."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from shotsift.core.errors import BadInputError
from shotsift.core.limits import RUN_DEPTH
from shotsift.core.textfile import read_text, split_cells

MAX_RUN_BYTES = 512 * 2**20
_XML_HEAD = (
    '<?xml version="1.0" encoding="us-ascii"?>\n<!DOCTYPE videoAdhocSearchResults SYSTEM '
    '"https://www-nlpir.nist.gov/projects/tv2019/dtds/videoAdhocSearchResults.dtd">\n'
)
_HEADINGS = {"topic", "topic_id", "query", "query_id", "qid"}

# For each topic, its shots from the best on.
Run = dict[str, list[str]]


class Judgement(NamedTuple):
    stratum: str
    # None for a shot that is in the pool but was not judged.
    relevant: bool | None


Qrels = dict[str, dict[str, Judgement]]


class TopicResult(NamedTuple):
    shot_ids: Sequence[str]
    seconds: float


def plain_topic(topic: str) -> str:
    """Returns a topic's plain number. Runs and qrels write NIST's topic 501 as 1501."""
    return re.sub(r"^1(?=[5-9]\d\d$)", "", topic.lstrip("0") or topic)


def shown_id(shot_id: str) -> str:
    return re.sub(r"[\s\x00-\x1f]", "_", shot_id)


def read_run(path: Path) -> Run:
    """Reads a run, and orders it as NIST does: by score, and then by shot id descending."""
    text = read_text(path, MAX_RUN_BYTES)
    if text.lstrip().startswith("<"):
        return _xml_run(path, text)
    scores: dict[str, dict[str, float]] = defaultdict(dict)
    for place, cells in _rows(path, text):
        try:
            topic, _, shot, _, score = cells[:5]
            if not math.isfinite(value := float(score)):
                raise ValueError
        except ValueError:
            raise BadInputError(f"{place}: expected TOPIC 0 SHOT RANK SCORE TAG") from None
        if len(cells) == 5 and score.lstrip("-") in ("0", "1") and not scores:
            raise BadInputError(f"{place}: this looks like qrels; the run comes first")
        if shot in scores[topic]:
            raise BadInputError(f"{place}: topic {topic} has {shot} twice")
        scores[topic][shot] = value
    return {
        topic: [shot for _, shot in sorted(((v, s) for s, v in some.items()), reverse=True)]
        for topic, some in scores.items()
    }


def read_qrels(path: Path) -> Qrels:
    qrels: Qrels = defaultdict(dict)
    for place, cells in _rows(path, read_text(path, MAX_RUN_BYTES)):
        if len(cells) not in (4, 5) or not re.fullmatch(r"[-+]?\d{1,9}(\.0+)?", cells[-1]):
            raise BadInputError(
                f"{place}: expected TOPIC 0 SHOT JUDGEMENT, perhaps with a stratum before that"
            )
        topic, _, shot, *stratum, grade = cells
        judgement = Judgement("".join(stratum), None if float(grade) < 0 else float(grade) > 0)
        if qrels[topic].setdefault(shot, judgement) != judgement:
            raise BadInputError(f"{place}: topic {topic} has another judgement of {shot}")
    return dict(qrels)


def xml_run(results: Mapping[str, TopicResult], *, participant: str, description: str) -> str:
    root = ElementTree.Element("videoAdhocSearchResults")
    # Any other training data, fully automatic, for the main task, and a common run.
    about = {"trType": "D", "class": "F", "task": "M", "novelty": "C"}
    about |= {"pid": participant, "priority": "1", "desc": description}
    run = ElementTree.SubElement(root, "videoAdhocSearchRunResult", about)
    for topic, result in results.items():
        facts = {"tNum": topic, "elapsedTime": str(math.ceil(result.seconds))}
        element = ElementTree.SubElement(run, "videoAdhocSearchTopicResult", facts)
        for rank, shot_id in enumerate(result.shot_ids[:RUN_DEPTH], 1):
            ElementTree.SubElement(element, "item", seqNum=str(rank), shotId=shown_id(shot_id))
    ElementTree.indent(root)
    encoded: bytes = ElementTree.tostring(root, "us-ascii")
    return _XML_HEAD + encoded.decode()


def _rows(path: Path, text: str) -> Iterator[tuple[str, list[str]]]:
    """Yields each row's file and line, for messages, and its cells in lower case."""
    is_empty = True
    for number, line in enumerate(text.lower().splitlines(), 1):
        cells = line.split()
        if len(cells) < 4 or '"' in line or cells[0][-1] in ",;":
            cells = [cell for cell in split_cells(line) if cell]
        if cells and not cells[0].startswith("#") and not (is_empty and cells[0] in _HEADINGS):
            is_empty = False
            yield f"{path}, line {number}", cells
    if is_empty:
        raise BadInputError(f"{path}: the file is empty")


def _xml_run(path: Path, text: str) -> Run:
    try:
        root = ElementTree.fromstring(text.lstrip())
        if len(root.findall("videoAdhocSearchRunResult")) != 1:
            raise BadInputError(f"{path}: it must hold exactly one videoAdhocSearchRunResult")
        run = {}
        for topic in root.iter("videoAdhocSearchTopicResult"):
            items = sorted(topic.iter("item"), key=lambda item: int(item.attrib["seqNum"]))
            shots = (item.attrib["shotId"].lower() for item in items)
            if items:  # As in TREC's lines, which cannot name a topic without a shot.
                run[topic.attrib["tNum"]] = list(dict.fromkeys(shots))
    except (ElementTree.ParseError, KeyError, ValueError) as error:
        raise BadInputError(f"{path}: not a TRECVID run in XML: {error}") from None
    return run
