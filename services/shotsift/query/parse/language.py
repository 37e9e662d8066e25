"""Parses the query language. docs/queries.md describes it."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from shotsift.core.limits import MAX_QUERY_DEPTH, MAX_QUERY_TERMS
from shotsift.query.parse.refusals import DAY_WORDS
from shotsift.query.parse.tokens import BEFORE_A_TIME, IDIOM_ENDS, OPERATORS, Token, error_at

# One word by its spaces that may hold several: "dog/cat", "car-free", or Chinese.
_COMPOUND = re.compile(r"[^\W\d][,;/+&][^\W\d]|-free$|^no-?(?:one|body)$|[\u3400-\u9fff]", re.I)
# Without quotes, these could be read as more than a keyword.
_RESERVED = frozenset(
    (*OPERATORS, *IDIOM_ENDS, *BEFORE_A_TIME, *DAY_WORDS, "xor", "nand", "andnot")
)


@dataclass(frozen=True, eq=False)
class Keyword:
    """A leaf of a formula. Two mentions of the same text are different keywords."""

    text: str
    # Whether no concept may stand in for it, as that would lose some of its words. It follows
    # from the text, so that a rendered formula is read back as it was.
    is_phrase: bool = False
    # The field in said:"words". A keyword without one is looked for in the picture.
    field: str = ""
    # The `~` or `~5` after a field's words.
    slack: str = ""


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


def parse(text: str, tokens: Sequence[Token], is_concept: Callable[[str], bool]) -> Node | None:
    """Returns the tokens' formula, or None if they are none. Raises BadInputError at a mistake.

    They are a formula only if every operand is a word, a concept's name, a phrase or a group.
    """
    operands = _join_names(tokens, is_concept)
    if operands is None:
        return None
    return Parser(
        text, operands, lambda token: Keyword(token.text.rstrip(",;") or token.text)
    ).parse()


def render(node: Node, *, nested: bool = False) -> str:
    """Writes a formula as a query that is read as the same formula."""
    if isinstance(node, Keyword):
        text = node.text
        if node.field:
            return f'{node.field}:"{text}"{node.slack}'
        is_word = re.fullmatch(r"\w+(?:-[^\W\d]+)*", text) and not _COMPOUND.search(text)
        is_bare = is_word and _RESERVED.isdisjoint(text.lower().split("-"))
        return text if is_bare else f'"{quotable(text)}"'
    if isinstance(node, Not):
        return f"not {render(node.operand, nested=True)}"
    parts = (render(operand, nested=not isinstance(node, Then)) for operand in node.operands)
    text = _JOINERS[type(node)].join(parts)
    return f"({text})" if nested else text


def quotable(text: str) -> str:
    """Returns the text as it can stand between quotation marks."""
    return " ".join(re.sub('["“”]', "'", text).split())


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


def mapped(node: Node, change: Callable[[Keyword], Keyword]) -> Node:
    if isinstance(node, Keyword):
        return change(node)
    if isinstance(node, Not):
        return Not(mapped(node.operand, change))
    return flattened(type(node), [mapped(operand, change) for operand in node.operands])


def _join_names(tokens: Sequence[Token], is_concept: Callable[[str], bool]) -> list[Token] | None:
    """Makes each run of words one token. Returns None if the tokens are no formula."""
    joined: list[Token] = []
    for is_word, group in groupby(tokens, key=lambda token: token.kind == "word"):
        run = list(group)
        if is_word:
            name = " ".join(token.text for token in run)
            after_operand = joined and joined[-1].kind in ("phrase", "field", ")")
            is_several = len(run) > 1 or _COMPOUND.search(name)
            if after_operand or (is_several and not is_concept(name)):
                return None
            joined.append(Token("word", name, run[0].start, run[-1].end))
        elif joined and run[0].kind in ("phrase", "field", "("):
            return None
        else:
            joined += run
    for before, token in zip([None, *joined], joined, strict=False):
        last = before.kind if before else ""
        if token.kind in ("+", "-") or (token.kind == "then" and last in ("", "and")):
            return None
        if token.kind in ("phrase", "field") and last in ("phrase", "field", ")"):
            return None
    return joined


class Parser:
    """Parses by recursive descent. `not` binds tightest, then `and`, `or`, `+` and `then`.

    `+` is the `and` that is implied in "dog or cat -sofa". `read_words` reads a "word" token.
    """

    def __init__(
        self, text: str, tokens: Sequence[Token], read_words: Callable[[Token], Node]
    ) -> None:
        self._text = text
        self._read_words = read_words
        end = tokens[-1].end
        self._pending = [Token("end", "", end, end), *reversed(tokens)]
        self._terms = 0

    def parse(self) -> Node:
        steps = [self._step(0)]
        while self._accept("then"):
            steps.append(self._step(0))
        self._close("end")
        return flattened(Then, steps)

    def _close(self, closer: str) -> None:
        if self._pending[-1].kind == "then":
            raise self._error("then cannot stand inside parentheses")
        if not self._accept(closer):
            raise self._error('expected "and" or "or"')

    def _step(self, depth: int) -> Node:
        operands = [self._disjunction(depth)]
        while self._accept("+"):
            operands.append(self._disjunction(depth))
        return flattened(And, operands)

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
            group = self._step(depth + 1)
            self._close(")")
            return group
        token = self._pending[-1]
        if token.kind not in ("word", "phrase", "field"):
            raise self._error("expected a keyword")
        node: Node = Keyword(token.text, field=token.field, slack=token.slack)
        if token.kind == "word":
            node = self._read_words(token)
        self._terms += sum(1 for _ in keywords(node))
        if self._terms > MAX_QUERY_TERMS:
            raise self._error(f"more keywords than the limit of {MAX_QUERY_TERMS}")
        self._pending.pop()
        return node

    def _accept(self, kind: str) -> bool:
        if self._pending[-1].kind != kind:
            return False
        self._pending.pop()
        return True

    def _error(self, cause: str) -> Exception:
        return error_at(self._text, self._pending[-1].start, cause)


def flattened(kind: type[And | Or | Then], operands: Sequence[Node]) -> Node:
    if len(operands) == 1:
        return operands[0]
    groups = (node.operands if isinstance(node, kind) else (node,) for node in operands)
    return kind(tuple(node for group in groups for node in group))
