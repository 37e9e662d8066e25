"""Makes a request's plan."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

from shotsift.concepts.methods import calibration_of
from shotsift.concepts.similarity import NearestConcepts, WordSpace
from shotsift.concepts.vocabulary import NameTable
from shotsift.core.arrays import Floats
from shotsift.core.deadline import check_time
from shotsift.core.errors import BadInputError
from shotsift.core.folding import fold
from shotsift.core.limits import MAX_QUERY_TERMS
from shotsift.index.snapshot import Snapshot
from shotsift.models.spec import PHRASE_CALIBRATION
from shotsift.query.parse.english import Reading, read_english
from shotsift.query.parse.language import (
    Keyword,
    Node,
    Then,
    flattened,
    keywords,
    parse,
    pruned,
    render,
)
from shotsift.query.plan.examples import PictureEncoder, read_examples, rocchio_term
from shotsift.query.plan.plan import Plan
from shotsift.query.plan.selection import Choice, Selector
from shotsift.query.plan.weights import EXAMPLES_SHARE, sentence_share
from shotsift.query.terms.concept import ConceptTerm
from shotsift.query.terms.registry import FIELDS
from shotsift.query.terms.vector import VectorTerm
from shotsift.v1 import query_pb2 as pb

# Maps a model's identity and a phrase to a unit vector, and whether the model read all of it.
PhraseEncoder = Callable[[str, str], tuple[Floats, bool]]
# Matches "then" and "followed by" outside quotation marks.
_THEN = re.compile(
    r'\b(?:then|followed by)\b(?=[^"“”]*(?:["“„][^"“”]*["“”][^"“”]*)*$)', re.IGNORECASE
)


@dataclass(frozen=True)
class _Formula:
    keywords: Node | None
    sentence: Keyword | None = None
    nuances: int = 0


class Planner:
    """Plans requests against a snapshot. It is safe to share between threads."""

    def __init__(
        self, encode: PhraseEncoder, encode_picture: PictureEncoder, words: WordSpace
    ) -> None:
        self.encode_picture = encode_picture
        self._encode = encode
        self._near = NearestConcepts(words)
        self._names = NameTable({})

    def selector(self, options: pb.Selection, snapshot: Snapshot) -> Selector:
        names = self._names
        if names.banks is not snapshot.banks:
            names = self._names = NameTable(snapshot.banks)
        return Selector(options, snapshot, names, self._near)

    def plan(self, request: pb.SearchRequest, snapshot: Snapshot) -> Plan:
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
        fields = (k.field for k, _ in keywords(formula.keywords)) if formula.keywords else ()
        if snapshot.sealed.unmigrated and any(fields):
            plan.response.notes.append(
                "text is slow to search until the index is migrated; shotsift compact does that"
            )
        if not snapshot.segments:
            plan.response.notes.extend([] if set_aside else ["the index is empty"])
            return plan
        if formula.keywords:
            self._add_keywords(plan, formula.keywords, selector, snapshot.model)
        if sentence := formula.sentence:
            self._add_phrase(plan, sentence, snapshot.model, pb.Term(route=pb.ROUTE_SENTENCE))
            plan.join(sentence, sentence_share(formula.nuances))
        plan.asked = plan.root
        if marked := read_examples(request.examples, snapshot, self.encode_picture):
            if all(example.wrong for example in marked) and not plan.root:
                raise BadInputError("give a query, or an example that is right")
            keyword = Keyword("examples")
            term = pb.Term(keyword=keyword.text, concept=keyword.text, route=pb.ROUTE_EXAMPLES)
            plan.add(keyword, rocchio_term(marked), term)
            plan.join(keyword, EXAMPLES_SHARE)
            plan.asked = plan.asked or keyword
            plan.marked_wrong = [m.place for m in marked if m.wrong and m.place]
        return plan

    def _add_keywords(self, plan: Plan, root: Node, selector: Selector, model: str) -> None:
        choices: dict[Keyword, Choice | None] = {}
        for keyword in (keyword for keyword, _ in keywords(root) if not keyword.field):
            check_time()
            choices[keyword] = None if keyword.is_phrase else selector.choose(keyword.text)
        _explain(choices, selector.scores_phrases, plan.response)
        plan.root = pruned(root, lambda k: selector.scores_phrases or bool(k.field or choices[k]))
        for keyword, negated in keywords(plan.root) if plan.root else ():
            term = pb.Term(keyword=keyword.text, concept=keyword.text, negated=negated)
            if keyword.field:
                make, term.route = FIELDS[keyword.field]
                term.concept = render(keyword) if term.route == pb.ROUTE_FIELD else keyword.text
                plan.add(keyword, make(keyword.text), term)
            elif choice := choices[keyword]:
                bank, concept = choice.match.bank, choice.match.concept
                term.concept, term.bank, term.route = concept.name, bank.name, choice.match.route
                columns = tuple(choice.match.positions.items())
                plan.add(keyword, ConceptTerm(columns, calibration_of(bank, concept)), term)
            else:
                check_time()
                term.route = pb.ROUTE_PHRASE
                self._add_phrase(plan, keyword, model, term)

    def _add_phrase(self, plan: Plan, keyword: Keyword, model: str, term: pb.Term) -> None:
        vector, whole = self._encode(model, keyword.text)
        if not whole:
            plan.response.notes.append(
                f"the model reads only the start of {keyword.text[:40]!r}..."
            )
        term.keyword = term.concept = keyword.text
        plan.add(keyword, VectorTerm(vector, PHRASE_CALIBRATION), term)


def _read(text: str, selector: Selector, response: pb.SearchResponse) -> _Formula:
    find = selector.vocabulary.find
    if root := parse(text, lambda name: find(name) is not None, FIELDS):
        response.interpretation = render(root)
        for name in re.findall(r'(?<!["\w])\w+ and \w+(?!["\w])', text, re.IGNORECASE):
            if find(name):
                response.notes.append(f'read as two keywords; quote "{name}" for the one concept')
        return _Formula(root)

    read = partial(
        read_english,
        find=find,
        sense=selector.fitting_sense,
        fields=FIELDS,
        phrases=selector.scores_phrases,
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
    choices: Mapping[Keyword, Choice | None], scores_phrases: bool, response: pb.SearchResponse
) -> None:
    notes = {}
    for keyword, choice in choices.items():
        if choice and choice.match.route == pb.ROUTE_SIMILAR:
            name = choice.match.concept.name
            notes[keyword.text] = f"{name!r} stands in for it (similarity {choice.similarity:.2f})"
        elif not (choice or scores_phrases):
            notes[keyword.text] = "it was dropped, as no concept is near enough"
            response.dropped.append(keyword.text)
        elif not (choice or keyword.is_phrase):
            notes[keyword.text] = "it was scored on frame embeddings"
    response.notes.extend(f"no concept is named {k!r}; {outcome}" for k, outcome in notes.items())
