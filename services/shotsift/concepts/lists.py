"""Reads category lists: those of Places, ImageNet and Kinetics, and a user's own words."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from shotsift.concepts import wordnet
from shotsift.concepts.defaults import IMAGENET, read_concepts
from shotsift.concepts.list_rows import Warn, read_rows
from shotsift.concepts.methods import ACTIONS, OBJECTS, SCENES, Method
from shotsift.core.errors import BadInputError
from shotsift.core.folding import concept_name, fold
from shotsift.core.limits import MAX_BANK_CONCEPTS, MAX_NAME_CHARACTERS
from shotsift.v1.records_pb2 import Concept

_PLACE = re.compile(r"/[a-z]/([\w/'-]+)(?:[\s,;\"]+(\d+))?", re.IGNORECASE)
_NUMBER = re.compile(r"\d{1,9}(\.0+)?")
_WORDNET_ID = re.compile(r"n\d{8}\b", re.IGNORECASE)
# In Places, a qualifier that is a part follows its place: train_station/platform.
_PARTS = {"door", "exterior", "home", "interior", "platform", "shop", "water"}
# ImageNet uses these words as synonyms of objects, which are not the places of the same name.
_FALSE_PLACES = {"market", "nursery"}


@dataclass(frozen=True)
class _Entry:
    names: Sequence[str]
    method: Method | None = None
    # Tells the entry from another of the same name, as in "crane (bird)".
    qualifier: str = ""
    number: int | None = None
    wordnet_id: str = ""


def read_list(
    path: Path, method: Method | None = None, warn: Warn = lambda _: None
) -> list[Concept]:
    """Reads a zero-shot bank's concepts. Without a `method`, it picks one that suits each."""
    entries = _read_entries(path, warn)
    distinct: dict[tuple[str, str], _Entry] = {}
    for entry in entries:
        # WordNet's entries are distinct even where their names are not.
        origin = entry.wordnet_id or entry.qualifier
        distinct.setdefault((fold(entry.names[0]), origin), entry)
    verbs = sum(fold(entry.names[0]).split()[0].endswith("ing") for entry in entries)
    usual = ACTIONS if 2 * verbs > len(entries) else OBJECTS
    concepts = _concepts(list(distinct.values()))
    for concept, entry in zip(concepts, distinct.values(), strict=True):
        concept.method = (method or entry.method or usual).name
    return concepts


def read_labels(path: Path, warn: Warn = lambda _: None) -> list[Concept]:
    """Reads a classifier's labels, in the order of its outputs."""
    entries = _read_entries(path, warn)
    if all(entry.number is not None for entry in entries):
        entries.sort(key=lambda entry: entry.number or 0)
    return _concepts(entries)


def labelled(labels: Iterable[str]) -> list[Concept]:
    """Makes concepts from the labels that a network comes with."""
    return _concepts([_entry([label]) or _Entry([label]) for label in labels])


def with_imagenet(places: Sequence[Concept]) -> list[Concept]:
    """Returns the places, followed by the ImageNet classes that are not among them."""
    taken = {fold(name) for place in places for name in (place.name, *place.synonyms)}
    objects = [
        Concept(name=thing.name, synonyms=thing.synonyms, method=OBJECTS.name)
        for thing in read_concepts(IMAGENET)
        if not {fold(name) for name in (thing.name, *thing.synonyms)} & (taken - _FALSE_PLACES)
    ]
    return [*places, *objects]


def _read_entries(path: Path, warn: Warn) -> list[_Entry]:
    entries: list[_Entry] = []
    for line_number, cells in read_rows(path, warn):
        try:
            if entry := _entry(cells):
                entries.append(entry)
        except BadInputError as error:
            raise BadInputError(f"{path}, line {line_number}: {error}") from None
        if len(entries) > MAX_BANK_CONCEPTS:
            raise BadInputError(f"{path}: more concepts than the limit of {MAX_BANK_CONCEPTS:,}")
    if not entries:
        raise BadInputError(f"{path}: the list is empty")
    return entries


def _entry(row: Sequence[str]) -> _Entry | None:
    if place := _PLACE.match(" ".join(row)):
        base, _, part = place[1].lower().replace("_", " ").partition("/")
        name = f"{base} {part}" if part in _PARTS else f"{part.replace('/', ' ')} {base}".strip()
        return _Entry([name, base], SCENES, number=int(place[2]) if place[2] else None)
    cells = [part.strip() for cell in row for part in cell.split(",") if fold(part)]
    number = None
    if len(cells) > 1 and (ends := [at for at in (0, -1) if _NUMBER.fullmatch(cells[at])]):
        number = int(float(cells.pop(ends[0])))
    elif cells and (numbered := re.fullmatch(r"(\d{1,9})[:.)] +(.+)", cells[0])):
        number, cells[0] = int(numbered[1]), numbered[2]
    if not cells:
        return None
    if wordnet_id := _WORDNET_ID.match(cells[0]):
        if not (synset := wordnet.synset(wordnet_id[0])):
            raise BadInputError(f"WordNet 3.0 has no noun {wordnet_id[0]}")
        names = [name.lower() for name in synset[0]]
        return _Entry(names, OBJECTS, synset[1].lower(), number, wordnet_id[0].lower())
    names = [concept_name(cell) for cell in cells]
    if any(len(name) > MAX_NAME_CHARACTERS for name in names):
        raise BadInputError(f"a name is longer than the limit of {MAX_NAME_CHARACTERS} characters")
    if qualified := re.fullmatch(r"(.+?) \((.+)\)", names[0]):
        # The model takes no notice of "not", so "hugging (not baby)" would find babies.
        kept = [qualified[1]] if qualified[2].startswith("not ") else [names[0], qualified[1]]
        return _Entry([*kept, *names], qualifier=qualified[2], number=number)
    return _Entry(names, number=number)


def _concepts(entries: Sequence[_Entry]) -> list[Concept]:
    """Makes a concept of each entry. Names are made unique, because they identify columns."""
    shared = Counter(entry.names[0] for entry in entries)
    seen: Counter[str] = Counter()
    concepts = []
    for entry in entries:
        name = entry.names[0]
        if shared[name] > 1 and entry.qualifier:
            name = f"{name} ({entry.qualifier})"
        seen[name] += 1
        name += f" ({seen[name]})" if seen[name] > 1 else ""
        synonyms = [other for other in dict.fromkeys(entry.names) if other != name]
        concepts.append(Concept(name=name, synonyms=synonyms))
    return concepts
