"""Reads plain English as keywords, as the paper does, for searches that cannot score phrases."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby, zip_longest

from shotsift.query.parse.language import And, Keyword, Node, Or, flattened
from shotsift.query.parse.phrasing import NOUN_PARTS, Find, Lexeme, Role, lexemes_of

_UNIT_PARTS = (*NOUN_PARTS, Role.ACTION, Role.ALONE, Role.LIGHT_VERB)


@dataclass
class _Unit:
    """A thing with the words that describe it, or an action, and the words that lead up to it."""

    lead: list[Lexeme]
    parts: list[Lexeme]

    @property
    def text(self) -> str:
        return " ".join(part.text for part in self.parts)

    @property
    def is_action(self) -> bool:
        return self.parts[0].role in (Role.ACTION, Role.LIGHT_VERB)

    @property
    def link(self) -> set[Role]:
        """Gives the roles of the words that join this unit to the one before."""
        return {lexeme.role for lexeme in self.lead if lexeme.text not in "()"} - {Role.ARTICLE}

    def leads_with(self, *texts: str) -> bool:
        return any(lexeme.text in texts for lexeme in self.lead)


def read_keywords(text: str, find: Find) -> Node | None:
    """Reads a text that rules nothing out. Returns None if no word names anything visible."""
    groups = _alternatives(_units(lexemes_of(text, find)), find)
    operands = [node for group in groups for node in _nodes(group, find)]
    return flattened(And, operands) if operands else None


def _units(lexemes: Sequence[Lexeme]) -> list[_Unit]:
    units: list[_Unit] = []
    lead: list[Lexeme] = []
    for is_noun, run in groupby(lexemes, key=lambda lexeme: lexeme.role in NOUN_PARTS):
        for parts in [list(run)] if is_noun else ([lexeme] for lexeme in run):
            if parts[0].role in _UNIT_PARTS:
                units.append(_Unit(lead, parts))
                lead = []
            else:
                lead += parts
    return units


def _alternatives(units: Sequence[_Unit], find: Find) -> list[list[list[_Unit]]]:
    """Groups the units into the operands of `and`, each a list of alternatives, each of units."""
    groups: list[list[list[_Unit]]] = []
    is_parallel = False
    for unit, following in zip_longest(units, units[1:]):
        before = groups[-1][-1][-1] if groups else None
        is_object = before and before.is_action and not unit.link
        if is_parallel or (is_object and _takes_object(groups[-1], unit)):
            groups[-1][-1].append(unit)
            is_parallel = False
        elif before and _opens_with_or(unit):
            # As in "a dog on a beach or a cat on a sofa".
            is_parallel = len(groups) > 1 and bool(following) and _lead_alike(before, following)
            if is_parallel:
                last = groups.pop()
                groups[-1][-1] += last[0]
            elif unit.is_action and not before.is_action:
                _gather_clause(groups)
            elif len(groups[-1]) == 1:
                _share_words(before, unit, find)
            _gather_list(groups)
            groups[-1].append([unit])
        elif before and unit.link == {Role.COMMA} and groups[-1][-1][0].leads_with("including"):
            unit.lead.append(Lexeme(Role.OR, "including"))
            groups[-1].append([unit])
        else:
            groups.append([[unit]])
    return groups


def _lead_alike(one: _Unit, other: _Unit) -> bool:
    words = [[p.text for p in unit.lead if p.role is not Role.ARTICLE] for unit in (one, other)]
    return words[0] == words[1] and one.link == {Role.RELATION}


def _opens_with_or(unit: _Unit) -> bool:
    """Returns whether `or` leads the unit. In "beside or behind a truck", it does not."""
    roles = (p.role for p in unit.lead if p.role is not Role.COMMA and p.text != "(")
    return next(roles, None) is Role.OR


def _takes_object(group: list[list[_Unit]], unit: _Unit) -> bool:
    """Returns whether only the last verb takes the object: "eating pizza or drinking wine"."""
    has_clauses = len(group) > 1 and (len(group[0]) > 1 or " " in group[0][0].text)
    return not unit.is_action and has_clauses


def _gather_clause(groups: list[list[list[_Unit]]]) -> None:
    """Joins the last thing to the verb before it."""
    if len(groups) > 1 and len(groups[-2]) == len(groups[-1]) == 1 and groups[-2][0][-1].is_action:
        last = groups.pop()
        groups[-1][0] += last[0]


def _gather_list(groups: list[list[list[_Unit]]]) -> None:
    """Makes alternatives of the items before an `or`, as in "a cup, mug or bottle"."""
    while len(groups) > 1 and (first := groups[-1][0][0]).link == {Role.COMMA}:
        before = groups[-2][-1][-1]
        if before.is_action != first.is_action:
            return
        last = groups.pop()
        groups[-1] += last


def _share_words(left: _Unit, right: _Unit, find: Find) -> None:
    """Copies a word that alternatives share: "a red or blue car", "a brick building or wall"."""
    if len(right.lead) > 1 or left.is_action or right.is_action:
        return
    head = Lexeme(Role.THING, right.text.split()[-1])
    if " " in right.text and " " not in left.text:
        if right.parts[0].role is Role.QUALITY or find(f"{left.text} {head.text}"):
            left.parts = [Lexeme(Role.QUALITY, left.text), head]
    elif " " in left.text and find(joined := f"{left.text.split()[0]} {right.text}"):
        right.parts = [Lexeme(Role.THING, joined)]


def _nodes(group: list[list[_Unit]], find: Find) -> list[Node]:
    """Returns the nodes that one group of alternatives adds to the `and`."""
    clauses = [[u for u in clause if u.parts[0].role is not Role.LIGHT_VERB] for clause in group]
    if len(clauses) == 1:
        names = ([u.text] if find(u.text) else [p.text for p in u.parts] for u in clauses[0])
        return [_keyword(name) for some in names for name in some]
    # An alternative that shows nothing could be any picture, and so could the whole choice.
    return [flattened(Or, [_alternative(c, find) for c in clauses])] if all(clauses) else []


def _alternative(clause: Sequence[_Unit], find: Find) -> Node:
    if len(clause) > 1 and clause[-1].link:
        return And(tuple(_alternative([unit], find) for unit in clause))
    text = " ".join(unit.text for unit in clause)
    return _keyword(text if find(text) else clause[-1].parts[-1].text)


def _keyword(text: str) -> Keyword:
    return Keyword(text.strip('"“”„ '))
