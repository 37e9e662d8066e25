"""Makes the terms for said:"words" and the other fields."""

from collections.abc import Iterator
from dataclasses import replace

from shotsift.core.errors import BadInputError
from shotsift.query.parse.language import And, Keyword, Node, Not, keywords
from shotsift.query.terms.protocol import Term
from shotsift.query.terms.reach import REACH_SECONDS
from shotsift.query.terms.registry import FIELDS
from shotsift.query.terms.text import TextTerm


def field_term(keyword: Keyword, *, is_negated: bool = False, is_reaching: bool = False) -> Term:
    """Raises BadInputError."""
    term = FIELDS[keyword.field][0](keyword.text)
    if isinstance(term, TextTerm):
        reach = REACH_SECONDS if is_reaching else 0
        return replace(term, slack=keyword.slack, reach_seconds=reach, is_negated=is_negated)
    if keyword.slack:
        raise BadInputError(f"{keyword.field}: takes no ~")
    return term


def beside_pictures(node: Node) -> Iterator[Keyword]:
    """Yields each said: that an `and` joins to something that the shot must show."""
    if isinstance(node, Not):
        yield from beside_pictures(node.operand)
    elif not isinstance(node, Keyword):
        for operand in node.operands:
            others = (other for other in node.operands if other is not operand)
            if isinstance(node, And) and any(map(_asks_for_picture, others)):
                yield from (keyword for keyword, _ in keywords(operand) if keyword.field == "said")
            else:
                yield from beside_pictures(operand)


def _asks_for_picture(node: Node) -> bool:
    return any(k.field in ("", "text") and not negated for k, negated in keywords(node))
