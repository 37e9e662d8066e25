"""Parses the query language. docs/queries.md describes it."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from shotsift.core.errors import BadInputError
from shotsift.core.folding import fold
from shotsift.core.limits import MAX_QUERY_CHARACTERS, MAX_QUERY_DEPTH, MAX_QUERY_TERMS

# A quotation mark opens a phrase only at the start of a word: 12" is a length.
_TOKEN = r"""(?P<bracket>[()])
    | (?P<word_field>(?i:FIELDS)):(?P<field_word>[^\s()"“„]+)
    | (?:(?P<field>(?i:FIELDS)):\ ?(?=["“„]))?["“„](?P<phrase>[^"“”]*)(?P<closed>["“”])?
    | (?P<word>[^\s()]+)"""
_OPERATORS = {"and", "or", "not", "then"}
_CONTEXT_CHARACTERS = 35


@dataclass(frozen=True, eq=False)
class Keyword:
    """A leaf of a formula. Two mentions of the same text are different keywords."""

    text: str
    # Whether no concept may stand in for it, as that would lose some of its words.
    is_phrase: bool = False
    # The field in said:"words". A keyword without one is looked for in the picture.
    field: str = ""


@dataclass(frozen=True)
class Not:
    operand: "Node"


@dataclass(frozen=True)
class And:
    operands: tuple["Node", ...]


@dataclass(frozen=True)
class Or:
    operands: tuple["Node", ...]


@dataclass(frozen=True)
class Then:
    """A sequence of steps. It occurs only as the root of a formula."""

    operands: tuple["Node", ...]


Node = Keyword | Not | And | Or | Then
_JOINERS = {And: " and ", Or: " or ", Then: " then "}


@dataclass(frozen=True)
class _Token:
    kind: str  # "word", "phrase", "field", "(", ")", an operator or "end"
    text: str
    position: int
    field: str = ""


def parse(text: str, is_concept: Callable[[str], bool], fields: Iterable[str]) -> Node | None:
    """Returns the query's formula, or None for plain English. Raises BadInputError at a mistake.

    A query is a formula only if every operand is a word, a concept's name, a phrase or a group.
    """
    if len(text) > MAX_QUERY_CHARACTERS:
        raise BadInputError(
            f"the query has {len(text):,} characters; the limit is {MAX_QUERY_CHARACTERS:,}"
        )
    if not text.strip():
        raise BadInputError("the query is empty")
    tokens = _tokenize(text, fields)
    operands = _join_names(tokens, is_concept)
    return None if operands is None else _Parser(text, operands).parse()


def render(node: Node, *, nested: bool = False) -> str:
    if isinstance(node, Keyword):
        if node.field:
            return f'{node.field}:"{node.text}"'
        bare = re.fullmatch(r"[\w-]+", node.text) and node.text.lower() not in _OPERATORS
        return node.text if bare else '"' + re.sub('["“”]', "'", node.text) + '"'
    if isinstance(node, Not):
        return f"not {render(node.operand, nested=True)}"
    parts = (render(operand, nested=not isinstance(node, Then)) for operand in node.operands)
    text = _JOINERS[type(node)].join(parts)
    return f"({text})" if nested else text


def keywords(node: Node, *, negated: bool = False) -> Iterator[tuple[Keyword, bool]]:
    """Yields the keywords in the order of the query, each with whether it stands under `not`."""
    if isinstance(node, Keyword):
        yield node, negated
    elif isinstance(node, Not):
        yield from keywords(node.operand, negated=not negated)
    else:
        for operand in node.operands:
            yield from keywords(operand, negated=negated)


def steps_of(root: Node) -> Sequence[Node]:
    return root.operands if isinstance(root, Then) else [root]


def conjuncts_of(root: Node) -> Sequence[Node]:
    return root.operands if isinstance(root, And) else [root]


def pruned(node: Node, keep: Callable[[Keyword], bool]) -> Node | None:
    """Returns the formula with only the keywords that `keep` accepts, or None if none is left."""
    if isinstance(node, Keyword):
        return node if keep(node) else None
    if isinstance(node, Not):
        operand = pruned(node.operand, keep)
        return operand and Not(operand)
    operands = [kept for operand in node.operands if (kept := pruned(operand, keep))]
    return flattened(type(node), operands) if operands else None


def _error(text: str, position: int, cause: str) -> BadInputError:
    start = max(0, position - _CONTEXT_CHARACTERS)
    excerpt = re.sub(r"\s", " ", text[start : position + _CONTEXT_CHARACTERS])
    return BadInputError(
        f"{cause} at character {position + 1}\n  {excerpt}\n  {' ' * (position - start)}^"
    )


def _tokenize(text: str, fields: Iterable[str]) -> list[_Token]:
    tokens: list[_Token] = []
    open_brackets: list[int] = []
    for match in re.finditer(_TOKEN.replace("FIELDS", "|".join(fields)), text, re.VERBOSE):
        position = match.start()
        if word := match["word"]:
            kind = word.lower() if word.lower() in _OPERATORS else "word"
            tokens.append(_Token(kind, word, position))
        elif words := match["field_word"] or (
            match["field"] and match["closed"] and match["phrase"]
        ):
            field = (match["word_field"] or match["field"]).casefold()
            if not fold(words):
                raise _error(text, position, f"{field}: needs a word")
            tokens.append(_Token("field", " ".join(words.split()), position, field))
        elif bracket := match["bracket"]:
            if bracket == "(":
                open_brackets.append(position)
            elif not open_brackets:
                raise _error(text, position, "nothing opens the parenthesis")
            else:
                open_brackets.pop()
            tokens.append(_Token(bracket, bracket, position))
        elif not match["closed"]:
            raise _error(text, position, "nothing closes the quotation mark")
        elif not match["phrase"].strip():
            raise _error(text, position, "the phrase is empty")
        else:
            tokens.append(_Token("phrase", " ".join(match["phrase"].split()), position))
    if open_brackets:
        raise _error(text, open_brackets[-1], "nothing closes the parenthesis")
    return tokens


def _join_names(tokens: Sequence[_Token], is_concept: Callable[[str], bool]) -> list[_Token] | None:
    """Makes each run of words one token. Returns None if the text is plain English."""
    joined: list[_Token] = []
    for is_word, group in groupby(tokens, key=lambda token: token.kind == "word"):
        run = list(group)
        if is_word:
            name = " ".join(token.text for token in run)
            after_operand = joined and joined[-1].kind in ("phrase", "field", ")")
            if after_operand or (len(run) > 1 and not is_concept(name)):
                return None
            joined.append(_Token("word", name, run[0].position))
        elif joined and run[0].kind in ("phrase", "field", "("):
            return None
        else:
            joined += run
    return joined


class _Parser:
    """Parses by recursive descent. `not` binds tightest, then `and`, then `or`, then `then`."""

    def __init__(self, text: str, tokens: Sequence[_Token]) -> None:
        self._text = text
        self._pending = [_Token("end", "", len(text.rstrip())), *reversed(tokens)]
        self._terms = 0

    def parse(self) -> Node:
        steps = [self._disjunction(0)]
        while self._accept("then"):
            steps.append(self._disjunction(0))
        self._close("end")
        return flattened(Then, steps)

    def _close(self, closer: str) -> None:
        if self._pending[-1].kind == "then":
            raise self._error("then cannot stand inside parentheses")
        if not self._accept(closer):
            raise self._error('expected "and" or "or"')

    def _disjunction(self, depth: int) -> Node:
        operands = [self._conjunction(depth)]
        while self._accept("or"):
            operands.append(self._conjunction(depth))
        return flattened(Or, operands)

    def _conjunction(self, depth: int) -> Node:
        operands = [self._operand(depth)]
        while self._accept("and") or self._pending[-1].kind == "not":
            operands.append(self._operand(depth))
        return flattened(And, operands)

    def _operand(self, depth: int) -> Node:
        if depth > MAX_QUERY_DEPTH:
            raise self._error(f"nested deeper than the limit of {MAX_QUERY_DEPTH}")
        if self._accept("not"):
            return Not(self._operand(depth + 1))
        if self._accept("("):
            group = self._disjunction(depth + 1)
            self._close(")")
            return group
        if self._pending[-1].kind not in ("word", "phrase", "field"):
            raise self._error("expected a keyword")
        self._terms += 1
        if self._terms > MAX_QUERY_TERMS:
            raise self._error(f"more keywords than the limit of {MAX_QUERY_TERMS}")
        token = self._pending.pop()
        return Keyword(token.text, field=token.field)

    def _accept(self, kind: str) -> bool:
        if self._pending[-1].kind != kind:
            return False
        self._pending.pop()
        return True

    def _error(self, cause: str) -> BadInputError:
        return _error(self._text, self._pending[-1].position, cause)


def flattened(kind: type[And | Or | Then], operands: Sequence[Node]) -> Node:
    if len(operands) == 1:
        return operands[0]
    groups = (node.operands if isinstance(node, kind) else (node,) for node in operands)
    return kind(tuple(node for group in groups for node in group))
