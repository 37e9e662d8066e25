"""Writes a plan for other replicas, so that every shard runs the same one and needs no model."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from shotsift.concepts.phrases import Phrase
from shotsift.concepts.sums import ConceptSum
from shotsift.core.arrays import Floats
from shotsift.core.errors import BadInputError
from shotsift.core.limits import MAX_QUERY_TERMS
from shotsift.core.patch_codes import AXES
from shotsift.query.parse.language import And, Keyword, Node, Not, Or, Then, keywords
from shotsift.query.plan.fields import field_term
from shotsift.query.plan.plan import Plan
from shotsift.query.terms.concept import ConceptTerm
from shotsift.query.terms.crop import CropTerm
from shotsift.query.terms.phrase import PhraseTerm
from shotsift.query.terms.protocol import Term
from shotsift.query.terms.vector import VectorTerm
from shotsift.v1.shards_pb2 import SearchPlan

_JOINERS: dict[str, type[And | Or | Then]] = {
    "conjunction": And,
    "disjunction": Or,
    "sequence": Then,
}
_NAMES = {kind: name for name, kind in _JOINERS.items()}


def write_plan(plan: Plan) -> SearchPlan:
    """It leaves out what only the answer needs: the notes, and the terms' descriptions."""
    assert plan.root and plan.asked
    positions = {keyword: position for position, keyword in enumerate(plan.terms)}
    message = SearchPlan(root=_postfix(plan.root, positions), asked=_postfix(plan.asked, positions))
    for keyword, term in plan.terms.items():
        _write_term(term, message.terms.add(**vars(keyword), share=plan.shares.get(keyword)))
    for source_id, number in plan.marked_wrong:
        message.marked_wrong.add(source_id=source_id, shot_number=number)
    return message


def read_plan(message: SearchPlan) -> Plan:
    # The examples are one more.
    if len(message.terms) > MAX_QUERY_TERMS + 1:
        raise BadInputError(f"the plan has over {MAX_QUERY_TERMS} terms")
    named = [Keyword(t.text, t.is_phrase, t.field, t.slack) for t in message.terms]
    plan = Plan(root=(root := _formula(message.root, named)), asked=_formula(message.asked, named))
    negated = dict(keywords(root))
    for keyword, term in zip(named, message.terms, strict=True):
        plan.terms[keyword] = _read_term(term, keyword, negated[keyword])
        if term.HasField("share"):
            plan.shares[keyword] = term.share
    plan.marked_wrong = [(shot.source_id, shot.shot_number) for shot in message.marked_wrong]
    return plan


def _postfix(node: Node, positions: Mapping[Keyword, int]) -> Iterator[SearchPlan.Node]:
    """Nested messages would pass protobuf's limit on depth."""
    if isinstance(node, Keyword):
        yield SearchPlan.Node(keyword=positions[node])
    elif isinstance(node, Not):
        yield from _postfix(node.operand, positions)
        yield SearchPlan.Node(negation=1)
    else:
        for operand in node.operands:
            yield from _postfix(operand, positions)
        yield SearchPlan.Node(**{_NAMES[type(node)]: len(node.operands)})


def _formula(nodes: Iterable[SearchPlan.Node], named: Sequence[Keyword]) -> Node:
    stack: list[Node] = []
    for node in nodes:
        if (kind := node.WhichOneof("kind")) in _JOINERS:
            count = getattr(node, kind)
            stack[-count:] = [_JOINERS[kind](tuple(stack[-count:]))]
        else:
            stack.append(Not(stack.pop()) if node.negation else named[node.keyword])
    return stack.pop()


def _write_term(term: Term, message: SearchPlan.Term) -> None:
    if isinstance(term, ConceptTerm):
        message.calibration.CopyFrom(term.calibration)
        for bank, position in term.columns:
            message.concept.columns.add(bank=bank, position=position)
        message.concept.gains.extend(() if term.gains is None else term.gains)
    elif isinstance(term, PhraseTerm):
        message.calibration.CopyFrom(term.phrase.calibration)
        message.vector = _bytes(term.phrase.vector)
        own = message.phrase
        own.length, own.frame_share = term.phrase.length, term.phrase.frame_share
        own.patch_weight = term.concepts.patch_weight
        for bank, columns in term.concepts.by_bank.items():
            for position, weight in zip(*columns, strict=True):
                own.columns.add(bank=bank, position=position, weight=weight)
    elif isinstance(term, VectorTerm | CropTerm):
        message.calibration.CopyFrom(term.calibration)
        message.vector = _bytes(term.vector)
        if isinstance(term, CropTerm):
            message.crop_direction = _bytes(term.direction)
        else:
            message.mean_share = term.mean_share
    else:
        message.of_field.is_reaching = bool(term.reach_seconds)


def _read_term(message: SearchPlan.Term, keyword: Keyword, is_negated: bool) -> Term:
    vector, calibration = np.frombuffer(message.vector, "<f4").copy(), message.calibration
    match message.WhichOneof("kind"):
        case "concept":
            columns = tuple((column.bank, column.position) for column in message.concept.columns)
            gains = message.concept.gains
            return ConceptTerm(columns, calibration, np.array(gains) if gains else None)
        case "phrase":
            phrase = Phrase(vector, message.phrase.length, message.phrase.frame_share, calibration)
            return PhraseTerm(phrase, _concept_sum(message.phrase))
        case "mean_share":
            return VectorTerm(vector, calibration, message.mean_share)
        case "crop_direction":
            # The compiled loop would read past the end of a shorter one.
            direction = np.frombuffer(message.crop_direction, "<f4").reshape(AXES)
            return CropTerm(direction, vector, calibration)
    return field_term(keyword, is_negated=is_negated, is_reaching=message.of_field.is_reaching)


def _concept_sum(phrase: SearchPlan.Phrase) -> ConceptSum:
    columns = defaultdict(list)
    for column in phrase.columns:
        columns[column.bank].append(column)
    by_bank = {
        bank: (np.array([c.position for c in some]), np.array([c.weight for c in some], np.float32))
        for bank, some in columns.items()
    }
    return ConceptSum(by_bank, phrase.patch_weight)


def _bytes(vector: Floats) -> bytes:
    return vector.astype("<f4").tobytes()
