"""Reads a request in plain English as keywords joined by and, or and not."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby, zip_longest

from shotsift.core.folding import fold
from shotsift.query.parse.function_words import PREAMBLE
from shotsift.query.parse.language import And, Keyword, Node, Not, Or, flattened
from shotsift.query.parse.phrasing import NOUN_PARTS, Find, Lexeme, Role, lexemes_of

_SHOWING = (*NOUN_PARTS, Role.ACTION, Role.ALONE)
_MOST_PARTS = 3
_LISTING = (Role.ARTICLE, Role.JOINER, Role.NEGATION, Role.OR, Role.COMMA)


@dataclass(frozen=True)
class Reading:
    # None if no word names anything that can be seen.
    root: Node | None
    # The request without the parts that it rules out.
    sentence: str
    # How many words say something that keywords cannot: how things relate, look or are counted.
    nuances: int


@dataclass
class _Unit:
    """A thing with the words that describe it, or an action, and the words that lead up to it."""

    lead: list[Lexeme]
    parts: list[Lexeme]
    negated: bool = False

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


def read_english(
    request: str,
    find: Find,
    sense: Callable[[str, str], str],
    fields: Iterable[str],
    *,
    phrases: bool,
) -> Reading:
    """Parses a request. `sense` picks a word's meaning, and `phrases` allows free phrases."""
    text = PREAMBLE.sub("", " ".join(request.split()), count=1).rstrip(" .!?")
    lexemes = lexemes_of(text, find, fields)
    units = _units(lexemes)
    _mark_negations(units)
    wanted = [unit for unit in units if not (unit.negated or unit.parts[0].field)]
    if len(wanted) < len(units):
        text = " ".join(lexeme.text for unit in wanted for lexeme in (*unit.lead, *unit.parts))

    def keyword(name: str) -> Keyword:
        others = (p.text for u in wanted for p in u.parts if p.text != name and p.role in _SHOWING)
        return Keyword(sense(name, " ".join(others)))

    builder = _Builder(find, keyword, phrases)
    operands = [node for group in _alternatives(units, find) for node in builder.nodes(group)]
    plain = (*_LISTING, Role.THING, Role.ALONE)
    nuances = sum(lexeme.role not in plain and lexeme.text not in ".;" for lexeme in lexemes)
    return Reading(flattened(And, _distinct(operands, find)) if operands else None, text, nuances)


def _units(lexemes: Sequence[Lexeme]) -> list[_Unit]:
    units: list[_Unit] = []
    lead: list[Lexeme] = []
    for is_noun, run in groupby(lexemes, key=lambda lexeme: lexeme.role in NOUN_PARTS):
        for parts in [list(run)] if is_noun else ([lexeme] for lexeme in run):
            if parts[0].role in (*_SHOWING, Role.LIGHT_VERB):
                units.append(_Unit(lead, parts))
                lead = []
            else:
                lead += parts
    return units


def _mark_negations(units: Sequence[_Unit]) -> None:
    opener = ""
    for number, unit in enumerate(units):
        if opener and not _stays_negated(units[number - 1], units[number:], opener):
            opener = ""
        for lexeme in unit.lead:
            if lexeme.role is Role.NEGATION:
                opener = lexeme.text
            elif lexeme.text in ").;":
                opener = ""
        unit.negated = bool(opener)


def _stays_negated(before: _Unit, rest: Sequence[_Unit], opener: str) -> bool:
    unit = rest[0]
    if Role.OR in unit.link or (before.is_action and not unit.link):
        return True
    if before.parts[0].role is Role.LIGHT_VERB:
        return unit.link <= {Role.RELATION}
    if unit.link == {Role.COMMA}:  # Only in a list, which ends with "and" or "or".
        unit = next((later for later in rest if later.link != {Role.COMMA}), unit)
    # "No cars and a tree" asks for a tree, and "without a hat and a coat" for no coat.
    is_new = opener in ("no", "not") and any(lexeme.role is Role.ARTICLE for lexeme in unit.lead)
    is_listed = unit.leads_with("and") and unit.link <= {Role.COMMA, Role.JOINER} and not is_new
    is_alike = unit.is_action == before.is_action and not unit.leads_with("with", "but")
    return is_alike and (is_listed or Role.OR in unit.link)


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
    """Returns whether only the last verb takes the object: "eating pizza or drinking wine".

    A negated verb always keeps its object.
    """
    has_clauses = len(group) > 1 and (len(group[0]) > 1 or " " in group[0][0].text)
    return not unit.is_action and (has_clauses or (unit.negated and len(group) == 1))


def _gather_clause(groups: list[list[list[_Unit]]]) -> None:
    """Joins the last thing to the verb before it."""
    if len(groups) > 1 and len(groups[-2]) == len(groups[-1]) == 1 and groups[-2][0][-1].is_action:
        last = groups.pop()
        groups[-1][0] += last[0]


def _gather_list(groups: list[list[list[_Unit]]]) -> None:
    """Makes alternatives of the items before an `or`, as in "a cup, mug or bottle"."""
    while len(groups) > 1 and (first := groups[-1][0][0]).link == {Role.COMMA}:
        before = groups[-2][-1][-1]
        if (before.is_action, before.negated) != (first.is_action, first.negated):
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


class _Builder:
    def __init__(self, find: Find, keyword: Callable[[str], Keyword], phrases: bool) -> None:
        self._find = find
        self._keyword = keyword
        self._phrases = phrases

    def nodes(self, group: list[list[_Unit]]) -> list[Node]:
        """Returns the nodes that one group of alternatives adds to the `and`."""
        clauses = [
            [unit for unit in clause if unit.parts[0].role is not Role.LIGHT_VERB]
            for clause in group
        ]
        if all(clause[0].negated for clause in group):
            return [Not(self._one_keyword(clause)) for clause in clauses if clause]
        if len(clauses) == 1:
            return [keyword for unit in clauses[0] for keyword in self._keywords(unit)]
        # An alternative that shows nothing could be any picture, and so could the whole choice.
        if not all(clauses):
            return []
        return [flattened(Or, _distinct([*map(self._alternative, clauses)], self._find))]

    def _alternative(self, clause: Sequence[_Unit]) -> Node:
        if len(clause) > 1 and clause[-1].link:
            return And(tuple(self._alternative([unit]) for unit in clause))
        return Not(self._one_keyword(clause)) if clause[0].negated else self._one_keyword(clause)

    def _keywords(self, unit: _Unit) -> list[Keyword]:
        """Returns a unit's phrase, for its meaning, and its noun, which finds small things."""
        if len(unit.parts) == 1 or self._find(unit.text):
            return [self._one_keyword([unit])]
        if not self._phrases:
            return [self._keyword(part.text) for part in unit.parts]
        # A long run is likely a proper name, whose last word is no kind of thing.
        has_head = unit.parts[-1].role is Role.THING and len(unit.parts) <= _MOST_PARTS
        head = [self._keyword(unit.parts[-1].text)] if has_head else []
        return [*head, Keyword(unit.text, is_phrase=True)]

    def _one_keyword(self, clause: Sequence[_Unit]) -> Keyword:
        parts = [part for unit in clause for part in unit.parts]
        text = " ".join(part.text for part in parts)
        if text[-1] in '"“”':
            field = parts[-1].field
            quoted = parts[-1].text[len(field) + bool(field) :].strip()[1:-1].strip()
            return Keyword(quoted or text, field=field)
        if len(parts) == 1 or self._find(text):
            return self._keyword(text)
        return Keyword(text, is_phrase=True) if self._phrases else self._keyword(parts[-1].text)


def _distinct(nodes: Sequence[Node], find: Find) -> list[Node]:
    return list({_identity(node, find): node for node in nodes}.values())


def _identity(node: Node, find: Find) -> object:
    """Returns a key that is the same for two mentions of one concept."""
    if isinstance(node, Keyword):
        if node.field:
            return node
        match = find(node.text)
        return match.concept.name if match else fold(node.text)
    return (_identity(node.operand, find),) if isinstance(node, Not) else node
