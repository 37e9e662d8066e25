"""Makes a request's plan."""

from collections.abc import Callable, Mapping

from shotsift.concepts.calibration import calibration_of, gains_of
from shotsift.concepts.defaults import default_banks
from shotsift.concepts.methods import TRAINED, kind_of
from shotsift.concepts.phrases import centred, phrase_of
from shotsift.concepts.similarity import NearestConcepts, WordSpace
from shotsift.concepts.sums import concept_sum
from shotsift.concepts.vectors import unit
from shotsift.concepts.vocabulary import NameTable
from shotsift.core.arrays import Floats
from shotsift.core.deadline import check_time
from shotsift.core.errors import BadInputError
from shotsift.core.records import bank_key
from shotsift.index.view import IndexView
from shotsift.models.spec import PHRASE_CALIBRATION
from shotsift.query.parse.language import Keyword, Node, Then, keywords, pruned, render
from shotsift.query.parse.names import stand_ins
from shotsift.query.plan.examples import (
    CropEncoder,
    PictureEncoder,
    overview_for,
    read_examples,
    rocchio_term,
    with_crops,
)
from shotsift.query.plan.fields import beside_pictures, field_term
from shotsift.query.plan.overview import overview_of
from shotsift.query.plan.plan import Plan
from shotsift.query.plan.reading import read
from shotsift.query.plan.selection import Choice, Selector
from shotsift.query.plan.weights import EXAMPLES_SHARE
from shotsift.query.terms.concept import ConceptTerm
from shotsift.query.terms.phrase import PhraseTerm
from shotsift.query.terms.registry import FIELDS
from shotsift.query.terms.vector import VectorTerm
from shotsift.v1 import query_pb2 as pb
from shotsift.v1.shards_pb2 import Overview

# Maps a model's identity and a phrase to its embedding less the centre of all words, and whether
# the model read all of it.
PhraseEncoder = Callable[[str, str], tuple[Floats, bool]]


class Planner:
    """Plans requests against a snapshot. It is safe to share between threads."""

    def __init__(
        self,
        encode: PhraseEncoder,
        encode_picture: PictureEncoder,
        words: WordSpace,
        encode_crops: CropEncoder | None = None,
    ) -> None:
        """Without `encode_crops`, every picture is compared with whole frames."""
        self._encode_crops = encode_crops
        self.encode_picture = encode_picture
        self._encode = encode
        self._near = NearestConcepts(words)
        self._names = NameTable({})

    def selector(
        self, options: pb.Selection, snapshot: IndexView, overview: Overview | None = None
    ) -> Selector:
        names = self._names
        if names.banks is not snapshot.banks:
            names = self._names = NameTable(snapshot.banks)
        return Selector(options, overview or overview_of(snapshot), names, self._near)

    def plan(
        self,
        request: pb.SearchRequest,
        snapshot: IndexView,
        overview: Overview | None = None,
        *,
        lacks_shards: bool = False,
    ) -> Plan:
        """With the `overview` of all shards, it takes only the banks from the snapshot."""
        overview = overview or overview_for(request.examples, snapshot)
        selector, plan = self.selector(request.selection, snapshot, overview), Plan()
        root = None
        if request.query.strip() or not request.examples:
            root = read(request.query, selector, plan.response)
        if request.examples and isinstance(root, Then):
            raise BadInputError("examples cannot refine a sequence")
        if set_aside := overview.shots_set_aside:
            plan.response.notes.append(
                f"{set_aside:,} shots were left out, as files of the index are damaged; "
                "shotsift verify --repair brings them back"
            )
        fields = (k.field for k, _ in keywords(root)) if root else ()
        if overview.is_unmigrated and any(fields):
            plan.response.notes.append(
                "text is slow to search until the index is migrated; shotsift compact does that"
            )
        if not overview.has_segments:
            plan.response.notes.extend([] if set_aside or lacks_shards else ["the index is empty"])
            return plan
        if root:
            self._add_keywords(plan, root, selector, overview)
        plan.asked = plan.root
        if marked := read_examples(request.examples, overview, self.encode_picture):
            if all(example.wrong for example in marked) and not plan.root:
                raise BadInputError("give a query, or an example that is right")
            keyword = Keyword("examples")
            term = pb.Term(keyword=keyword.text, concept=keyword.text, route=pb.ROUTE_EXAMPLES)
            whole, notes = rocchio_term(marked), plan.response.notes
            encode = self._encode_crops
            sought = encode and with_crops(whole, request.examples, overview, encode, notes)
            plan.add(keyword, sought or whole, term)
            plan.join(keyword, EXAMPLES_SHARE)
            plan.asked = plan.asked or keyword
            plan.marked_wrong = [m.shot for m in marked if m.wrong and m.shot]
        return plan

    def _add_keywords(self, plan: Plan, root: Node, selector: Selector, overview: Overview) -> None:
        choices: dict[Keyword, Choice | None] = {}
        for keyword in (keyword for keyword, _ in keywords(root) if not keyword.field):
            check_time()
            choices[keyword] = None if keyword.is_phrase else selector.choose(keyword.text)
        _explain(choices, selector.scores_phrases, plan.response)
        plan.root = pruned(root, lambda k: selector.scores_phrases or bool(k.field or choices[k]))
        if not plan.root:
            return
        reaching, plan.stand_ins = set(beside_pictures(plan.root)), set(stand_ins(plan.root))
        for keyword, negated in keywords(plan.root):
            term = pb.Term(keyword=keyword.text, concept=keyword.text, negated=negated)
            if keyword.field:
                term.route = FIELDS[keyword.field][1]
                is_named = term.route == pb.ROUTE_FIELD
                term.concept = render(keyword) if is_named else keyword.text + keyword.slack
                made = field_term(keyword, is_negated=negated, is_reaching=keyword in reaching)
                plan.add(keyword, made, term)
            elif choice := choices[keyword]:
                bank, concept = choice.match.bank, choice.match.concept
                term.concept, term.bank, term.route = concept.name, bank.name, choice.match.route
                columns = tuple(choice.match.positions.items())
                calibration = calibration_of(bank, choice.match.positions[bank_key(bank)])
                gains = gains_of(bank, concept, calibration)
                plan.add(keyword, ConceptTerm(columns, calibration, gains), term)
            else:
                check_time()
                term.route = pb.ROUTE_PHRASE
                plan.add(keyword, self._phrase(keyword.text, selector, overview, plan), term)

    def _phrase(
        self, text: str, selector: Selector, overview: Overview, plan: Plan
    ) -> PhraseTerm | VectorTerm:
        def encode(prompt: str) -> Floats:
            vector, is_whole = self._encode(overview.model, prompt)
            if not is_whole:
                plan.response.notes.append(f"the model reads only the start of {text[:40]!r}...")
            return vector

        banks = tuple(key for key in default_banks() if key in selector.vocabulary.shots_by_bank)
        if not (banks or overview.has_codes):
            return VectorTerm(unit(encode(text)), PHRASE_CALIBRATION)
        phrase = phrase_of(centred(text, encode))
        return PhraseTerm(phrase, concept_sum(phrase.vector, banks))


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
            notes[keyword.text] = "it was scored as a phrase"
    response.notes.extend(f"no concept is named {k!r}; {outcome}" for k, outcome in notes.items())
    matches = (choice.match for choice in choices.values() if choice)
    trained = dict.fromkeys(m.concept.name for m in matches if kind_of(m.bank) == TRAINED)
    response.notes.extend(f"{name!r} is a trained concept, made from examples" for name in trained)
