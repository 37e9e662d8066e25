"""From a request's text to a formula over columns."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from shotsift.concepts.idf import IdfTable
from shotsift.concepts.similarity import NearestConcepts, WordSpace
from shotsift.concepts.vocabulary import NameTable
from shotsift.concepts.words import fold
from shotsift.core.arrays import Floats
from shotsift.core.limits import MAX_QUERY_TERMS
from shotsift.index.snapshot import Snapshot
from shotsift.query.columns import Column, concept_column, phrase_columns
from shotsift.query.english import read_english
from shotsift.query.fusion import is_weighted, keywords
from shotsift.query.language import And, Keyword, Node, flattened, parse, pruned, render
from shotsift.query.selection import Choice, Selector
from shotsift.query.weights import index_weight, sentence_share
from shotsift.v1.query_pb2 import (
    ROUTE_PHRASE,
    ROUTE_SENTENCE,
    ROUTE_SIMILAR,
    WEIGHTS_COCO,
    SearchRequest,
    SearchResponse,
    Selection,
)


class PhraseEncoder(Protocol):
    def __call__(self, model: str, phrase: str, /) -> tuple[Floats, bool]:
        """The phrase's unit vector under `model`, and whether the model read all of it."""


@dataclass
class Plan:
    """`response` has the interpretation, the terms and the notes. `root` is None for no hits."""

    response: SearchResponse = field(default_factory=SearchResponse)
    root: Node | None = None
    columns: dict[Keyword, Column] = field(default_factory=dict)
    weights: dict[Keyword, float] = field(default_factory=dict)


@dataclass(frozen=True)
class _Formula:
    keywords: Node | None
    sentence: Keyword | None = None
    nuances: int = 0


class Planner:
    """Safe to share between threads."""

    def __init__(self, encode: PhraseEncoder, words: WordSpace, idf: IdfTable) -> None:
        self._encode = encode
        self._near = NearestConcepts(words)
        self._idf = idf
        self._names = NameTable({})

    def selector(self, options: Selection, snapshot: Snapshot) -> Selector:
        names = self._names
        if names.banks is not snapshot.banks:
            names = self._names = NameTable(snapshot.banks)
        return Selector(options, snapshot, names, self._near)

    def plan(
        self, request: SearchRequest, snapshot: Snapshot, check_time: Callable[[], None]
    ) -> Plan:
        selector, plan = self.selector(request.selection, snapshot), Plan()
        formula = _read(request.query, selector, plan.response)
        if not snapshot.segments:
            plan.response.notes.append("the index is empty")
            return plan
        choices: dict[Keyword, Choice | None] = {}
        for keyword, _ in keywords(formula.keywords) if formula.keywords else ():
            check_time()
            choices[keyword] = None if keyword.is_phrase else selector.choose(keyword.text)
        _explain(choices, selector.scores_phrases, plan.response)
        kept = formula.keywords and pruned(
            formula.keywords, lambda keyword: selector.scores_phrases or bool(choices[keyword])
        )
        if operands := [node for node in (kept, formula.sentence) if node]:
            plan.root = flattened(And, operands)
            self._add_columns(plan, plan.root, choices, snapshot, check_time)
            self._add_terms(plan, plan.root, choices, formula, request)
        return plan

    def _add_columns(
        self,
        plan: Plan,
        root: Node,
        choices: Mapping[Keyword, Choice | None],
        snapshot: Snapshot,
        check_time: Callable[[], None],
    ) -> None:
        vectors = {}
        for phrase in dict.fromkeys(k.text for k, _ in keywords(root) if not choices.get(k)):
            check_time()
            vectors[phrase], whole = self._encode(snapshot.model, phrase)
            if not whole:
                plan.response.notes.append(f"the model reads only the start of {phrase[:40]!r}...")
        by_phrase = {}
        if vectors:
            found = phrase_columns(snapshot.segments, np.stack([*vectors.values()]), check_time)
            by_phrase = dict(zip(vectors, found, strict=True))
        for keyword, _ in keywords(root):
            if choice := choices.get(keyword):
                plan.columns[keyword] = concept_column(snapshot, choice.match.positions)
            else:
                plan.columns[keyword] = by_phrase[keyword.text]

    def _add_terms(
        self,
        plan: Plan,
        root: Node,
        choices: Mapping[Keyword, Choice | None],
        formula: _Formula,
        request: SearchRequest,
    ) -> None:
        for keyword, negated in keywords(root):
            term = plan.response.terms.add(keyword=keyword.text, negated=negated)
            term.concept, term.route = keyword.text, ROUTE_PHRASE
            if choice := choices.get(keyword):
                match = choice.match
                term.concept, term.bank, term.route = (
                    match.concept.name,
                    match.bank.name,
                    match.route,
                )
            if keyword is formula.sentence:
                term.route = ROUTE_SENTENCE
            if not is_weighted(root, request.fusion):
                term.weight = 1.0
            elif keyword is formula.sentence:
                term.weight = sentence_share(formula.nuances) * sum(plan.weights.values())
            elif request.weights == WEIGHTS_COCO:
                term.weight = self._idf.weight(keyword.text)
            else:
                term.weight = index_weight(plan.columns[keyword].mean, negated)
            plan.weights[keyword] = term.weight


def _read(text: str, selector: Selector, response: SearchResponse) -> _Formula:
    find = selector.vocabulary.find
    if root := parse(text, lambda name: find(name) is not None):
        response.interpretation = render(root)
        for name in re.findall(r'(?<!["\w])\w+ and \w+(?!["\w])', text, re.IGNORECASE):
            if find(name):
                response.notes.append(f'read as two keywords; quote "{name}" for the one concept')
        return _Formula(root)

    reading = read_english(text, find, selector.fitting_sense, phrases=selector.scores_phrases)
    found = [keyword for keyword, _ in keywords(reading.root)] if reading.root else []
    if not reading.root or len(found) > MAX_QUERY_TERMS:
        whole = Keyword(" ".join(text.split()), is_phrase=True)
        response.interpretation = render(whole)
        return _Formula(whole)
    response.interpretation = render(reading.root)
    is_new = fold(reading.sentence) not in ("", *(fold(keyword.text) for keyword in found))
    if reading.nuances and is_new and selector.scores_phrases:
        response.notes.append(f"read as {response.interpretation}, with the whole sentence")
        return _Formula(reading.root, Keyword(reading.sentence, is_phrase=True), reading.nuances)
    response.notes.append(f"read as {response.interpretation}")
    return _Formula(reading.root)


def _explain(
    choices: Mapping[Keyword, Choice | None], scores_phrases: bool, response: SearchResponse
) -> None:
    notes = {}
    for keyword, choice in choices.items():
        if choice and choice.match.route == ROUTE_SIMILAR:
            name = choice.match.concept.name
            notes[keyword.text] = f"{name!r} stands in for it (similarity {choice.similarity:.2f})"
        elif not (choice or scores_phrases):
            notes[keyword.text] = "it was dropped, as no concept is near enough"
            response.dropped.append(keyword.text)
        elif not (choice or keyword.is_phrase):
            notes[keyword.text] = "it was scored on frame embeddings"
    response.notes.extend(f"no concept is named {k!r}; {outcome}" for k, outcome in notes.items())
