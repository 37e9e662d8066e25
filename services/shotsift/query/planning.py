"""From a request to a formula over evidence."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial, reduce
from typing import Protocol

import numpy as np

from shotsift.concepts.methods import calibration_of
from shotsift.concepts.similarity import NearestConcepts, WordSpace
from shotsift.concepts.vocabulary import NameTable
from shotsift.core.arrays import Doubles, Floats
from shotsift.core.deadline import check_time
from shotsift.core.errors import BadInputError
from shotsift.core.folding import fold
from shotsift.core.limits import MAX_QUERY_TERMS
from shotsift.index.snapshot import Place, Snapshot
from shotsift.query.english import Reading, read_english
from shotsift.query.evidence import ConceptEvidence, VectorEvidence
from shotsift.query.examples import PictureEncoder, likeness, read_examples
from shotsift.query.fusion import confidence, keywords
from shotsift.query.language import And, Keyword, Node, Not, Then, flattened, parse, pruned, render
from shotsift.query.said import CaptionEvidence
from shotsift.query.selection import Choice, Selector
from shotsift.query.weights import EXAMPLES_SHARE, sentence_share
from shotsift.v1.query_pb2 import (
    ROUTE_CAPTIONS,
    ROUTE_EXAMPLES,
    ROUTE_PHRASE,
    ROUTE_SENTENCE,
    ROUTE_SIMILAR,
    SearchRequest,
    SearchResponse,
    Selection,
    Term,
)
from shotsift.v1.records_pb2 import Calibration

# Outside quotation marks.
_THEN = re.compile(
    r'\b(?:then|followed by)\b(?=[^"“”]*(?:["“„][^"“”]*["“”][^"“”]*)*$)', re.IGNORECASE
)
_PHRASES = Calibration(midpoint=0.14, spread=0.035)

# It holds nothing of the index, so it serves for any number of snapshots.
Evidence = ConceptEvidence | VectorEvidence | CaptionEvidence


class PhraseEncoder(Protocol):
    def __call__(self, model: str, phrase: str, /) -> tuple[Floats, bool]:
        """The phrase's unit vector under `model`, and whether the model read all of it."""


@dataclass
class Plan:
    """`response` has the interpretation, the terms and the notes. `root` is None for no hits."""

    response: SearchResponse = field(default_factory=SearchResponse)
    root: Node | None = None
    # The root without the examples that only refine it.
    asked: Node | None = None
    # In the order of the terms.
    evidence: dict[Keyword, Evidence] = field(default_factory=dict)
    # For the sentence and the examples: their weight over the sum of the others'.
    shares: dict[Keyword, float] = field(default_factory=dict)
    marked_wrong: list[Place] = field(default_factory=list)

    def add(self, keyword: Keyword, evidence: Evidence, term: Term) -> None:
        self.evidence[keyword] = evidence
        self.response.terms.append(term)

    def join(self, keyword: Keyword, share: float) -> None:
        self.root = flattened(And, [node for node in (self.root, keyword) if node])
        if self.root is not keyword:
            self.shares[keyword] = share

    def confidence(self, raw: Mapping[Keyword, Doubles], step: Node | None = None) -> Doubles:
        return self.combine({k: self.evidence[k].confidence(v) for k, v in raw.items()}, step)

    def combine(self, confidences: Mapping[Keyword, Doubles], step: Node | None = None) -> Doubles:
        """A sentence counts beside its keywords as it does in the score.

        What the request rules out, it still rules out.
        """
        node = step or self.asked
        assert node is not None
        if not (blended := self.blended(node)):
            return confidence(node, confidences)
        others, sentence = blended
        share = self.shares[sentence]
        blend = confidence(others, confidences) ** (1 / (1 + share))
        blend *= confidences[sentence] ** (share / (1 + share))
        ruled_out = (confidence(o, confidences) for o in others.operands if isinstance(o, Not))
        return reduce(np.minimum, ruled_out, blend)

    def blended(self, node: Node) -> tuple[And, Keyword] | None:
        """The keywords and the sentence, if the node has one."""
        last = node.operands[-1] if isinstance(node, And) else None
        if isinstance(node, And) and isinstance(last, Keyword) and last in self.shares:
            return And(node.operands[:-1]), last
        return None


@dataclass(frozen=True)
class _Formula:
    keywords: Node | None
    sentence: Keyword | None = None
    nuances: int = 0


class Planner:
    """Safe to share between threads."""

    def __init__(self, encode: PhraseEncoder, see: PictureEncoder, words: WordSpace) -> None:
        self.see = see
        self._encode = encode
        self._near = NearestConcepts(words)
        self._names = NameTable({})

    def selector(self, options: Selection, snapshot: Snapshot) -> Selector:
        names = self._names
        if names.banks is not snapshot.banks:
            names = self._names = NameTable(snapshot.banks)
        return Selector(options, snapshot, names, self._near)

    def plan(self, request: SearchRequest, snapshot: Snapshot) -> Plan:
        selector, plan = self.selector(request.selection, snapshot), Plan()
        formula = _Formula(None)
        if request.query.strip() or not request.examples:
            formula = _read(request.query, selector, plan.response)
        if request.examples and isinstance(formula.keywords, Then):
            raise BadInputError("examples cannot refine a sequence")
        if set_aside := snapshot.sealed.shots_set_aside:
            plan.response.notes.append(
                f"{set_aside:,} shots were left out, as files of the index are damaged; "
                "shotsift verify --repair brings them back"
            )
        if not snapshot.segments:
            plan.response.notes.extend([] if set_aside else ["the index is empty"])
            return plan
        if formula.keywords:
            self._add_keywords(plan, formula.keywords, selector, snapshot.model)
        if sentence := formula.sentence:
            self._add_phrase(plan, sentence, snapshot.model, Term(route=ROUTE_SENTENCE))
            plan.join(sentence, sentence_share(formula.nuances))
        plan.asked = plan.root
        if marked := read_examples(request.examples, snapshot, self.see):
            if all(example.wrong for example in marked) and not plan.root:
                raise BadInputError("give a query, or an example that is right")
            keyword = Keyword("examples")
            term = Term(keyword=keyword.text, concept=keyword.text, route=ROUTE_EXAMPLES)
            plan.add(keyword, likeness(marked), term)
            plan.join(keyword, EXAMPLES_SHARE)
            plan.asked = plan.asked or keyword
            plan.marked_wrong = [m.place for m in marked if m.wrong and m.place]
        return plan

    def _add_keywords(self, plan: Plan, root: Node, selector: Selector, model: str) -> None:
        choices: dict[Keyword, Choice | None] = {}
        for keyword in (keyword for keyword, _ in keywords(root) if not keyword.is_said):
            check_time()
            choices[keyword] = None if keyword.is_phrase else selector.choose(keyword.text)
        _explain(choices, selector.scores_phrases, plan.response)
        plan.root = pruned(root, lambda k: selector.scores_phrases or k.is_said or bool(choices[k]))
        for keyword, negated in keywords(plan.root) if plan.root else ():
            term = Term(keyword=keyword.text, concept=keyword.text, negated=negated)
            if keyword.is_said:
                term.route = ROUTE_CAPTIONS
                plan.add(keyword, CaptionEvidence(keyword.text), term)
            elif choice := choices[keyword]:
                bank, concept = choice.match.bank, choice.match.concept
                term.concept, term.bank, term.route = concept.name, bank.name, choice.match.route
                evidence = ConceptEvidence(calibration_of(bank, concept), choice.match.positions)
                plan.add(keyword, evidence, term)
            else:
                check_time()
                term.route = ROUTE_PHRASE
                self._add_phrase(plan, keyword, model, term)

    def _add_phrase(self, plan: Plan, keyword: Keyword, model: str, term: Term) -> None:
        vector, whole = self._encode(model, keyword.text)
        if not whole:
            plan.response.notes.append(
                f"the model reads only the start of {keyword.text[:40]!r}..."
            )
        term.keyword = term.concept = keyword.text
        plan.add(keyword, VectorEvidence(_PHRASES, vector), term)


def _read(text: str, selector: Selector, response: SearchResponse) -> _Formula:
    find = selector.vocabulary.find
    if root := parse(text, lambda name: find(name) is not None):
        response.interpretation = render(root)
        for name in re.findall(r'(?<!["\w])\w+ and \w+(?!["\w])', text, re.IGNORECASE):
            if find(name):
                response.notes.append(f'read as two keywords; quote "{name}" for the one concept')
        return _Formula(root)

    read = partial(
        read_english, find=find, sense=selector.fitting_sense, phrases=selector.scores_phrases
    )
    steps = [read(step).root for step in _THEN.split(text)] if _THEN.search(text) else [None]
    reading = Reading(flattened(Then, [*filter(None, steps)]), "", 0) if all(steps) else read(text)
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
