"""Finds the operators in a request that mixes them with plain words.

In `a red hat or cap -dog`, the dash can only be an operator, and the "or" is plain. The plain
words between two operators become one token, which is read as a request of its own.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby, takewhile

from shotsift.query.parse.function_words import ARTICLES, PREAMBLE
from shotsift.query.parse.negation_words import FIXED, LANGUAGES, NOTHING_BUT, TWO_WORD_WITHOUT
from shotsift.query.parse.phrasing import Find, name_length
from shotsift.query.parse.sequences import names_a_shot, starts_a_shot
from shotsift.query.parse.tokens import OPERATORS, Token

_OPERANDS = ("word", "phrase", "field")
_SIGNS = ("+", "-")
# What these words mean beside a field or a group, as in `podium without said:inflation`.
_LINKS = {"and": "+", "with": "+", "but": "+", ",": "+", "or": "or"} | {
    word: "not" for language in LANGUAGES for word in language.negations
}

_TWO_WORD_NEGATION = re.compile(f"{TWO_WORD_WITHOUT}|(?:without|not) any|all but", re.IGNORECASE)
_ONLY = re.compile(f"only|{NOTHING_BUT}", re.IGNORECASE)


def with_runs(text: str, tokens: Sequence[Token], find: Find) -> list[Token]:
    """Returns the sure operators and operands, with one "word" for each run between them."""
    tokens = _with_sequences(_with_signed_names(tokens, find), find)
    sure = _sure_places(text, tokens)
    joined: list[Token] = []
    for is_sure, places in groupby(range(len(tokens)), key=sure.__contains__):
        run = [tokens[place] for place in places]
        if is_sure:
            joined += run
        else:
            follows = bool(joined) and joined[-1].kind in (*_OPERANDS, ")")
            joined += _run(text, run, opens=follows, closes=run[-1] is not tokens[-1])
    return list(_with_implied_ands(_with_lists_ruled_out(joined)))


def _with_signed_names(tokens: Sequence[Token], find: Find) -> list[Token]:
    """Makes one word of a concept's name after a sign, as in `street -traffic light`."""
    changed = list(tokens)
    for at in reversed(range(1, len(tokens))):
        if tokens[at - 1].kind in _SIGNS and tokens[at].kind == "word":
            texts = [token.text for token in takewhile(lambda t: t.kind == "word", tokens[at:])]
            skipped = len(texts) > 1 and texts[0].lower() in ARTICLES
            end = at + skipped + name_length(texts[skipped:], find)
            name = " ".join(texts[skipped : end - at])
            changed[at:end] = [replace(tokens[at], text=name, end=tokens[end - 1].end)]
    return changed


def _with_sequences(tokens: Sequence[Token], find: Find) -> list[Token]:
    """Makes a word of each `then` that is no sequence, and a `then` of "followed by" that is."""
    changed: list[Token] = []
    step = 0
    for at, token in enumerate(tokens):
        before, after = changed[step:], tokens[at + 1 :]
        if token.kind == "then":
            after = after[: next((n for n, t in enumerate(after) if t.kind == "then"), None)]
            named = before[:-1] if before and before[-1].kind == "and" else before
            is_open = sum((t.kind == "(") - (t.kind == ")") for t in before) > 0
            is_step = (token.text == "THEN" and after and named) or starts_a_shot(
                named, after, find
            )
            token = token if is_step and not is_open else replace(token, kind="word")
        elif token.text.lower() == "by" and len(before) > 1 and before[-1].text == "followed":
            is_quoted = after and {before[-2].kind, after[0].kind} <= {"phrase", "field"}
            if is_quoted or names_a_shot(after):
                token = replace(token, kind="then", start=changed.pop().start)
        if token.kind == "then":
            if changed[-1].kind == "and":
                changed.pop()
            step = len(changed) + 1
        changed.append(token)
    return changed


def _sure_places(text: str, tokens: Sequence[Token]) -> set[int]:
    def kind(at: int) -> str:
        return tokens[at].kind if 0 <= at < len(tokens) else "then"

    def stands_alone(first: int, last: int) -> bool:
        before, after = kind(first - 1), kind(last + 1)
        # In `a sign that says "stop" or "go"`, the second phrase is on the sign too.
        if before in ("and", "or") and kind(first - 2) == "phrase" and first - 2 not in sure:
            return False
        if before == "not" and kind(first - 2) == "word":
            return False
        edges = (*OPERATORS, *_SIGNS, "field")
        return before in (*edges, "(") and after in (*edges, ")")

    sure: set[int] = set()
    opened: list[int] = []
    for at, token in enumerate(tokens):
        is_shouted = token.text in ("AND", "OR") and not text.isupper()
        is_symbol = token.kind in OPERATORS and (is_shouted or not token.text.isalpha())
        is_signed = token.kind in _OPERANDS and kind(at - 1) in _SIGNS
        is_operand = is_signed or (token.kind == "phrase" and stands_alone(at, at))
        if token.kind in ("field", "then", *_SIGNS) or is_symbol or is_operand:
            sure.add(at)
        elif token.kind == "(":
            opened.append(at)
        elif token.kind == ")":
            first = opened.pop()
            if kind(first - 1) in _SIGNS or stands_alone(first, at) or sure & {*range(first, at)}:
                sure |= {first, at}
    return sure


def _run(text: str, run: list[Token], *, opens: bool, closes: bool) -> list[Token]:
    """Makes one token of plain words. Links at its ends join it to the operands beside it."""

    def link(token: Token) -> str:
        return "" if token.kind == "phrase" else _LINKS.get(token.text.lower(), "")

    def text_of(some: Sequence[Token]) -> str:
        return text[some[0].start : some[-1].end]

    for length in (3, 2, 1) if closes else ():
        if len(run) >= length and _ONLY.fullmatch(text_of(run[-length:])):
            run = run[:-length]
    if closes and len(run) > 1 and _TWO_WORD_NEGATION.fullmatch(text_of(run[-2:])):
        run = [*run[:-2], replace(run[-2], text="without", end=run[-1].end)]
    head: list[Token] = []
    tail: list[Token] = []
    # In `vote no said:brexit`, the "no" rules nothing out.
    while closes and run and link(run[-1]) and not FIXED.fullmatch(text_of(run[-2:])):
        tail.insert(0, run.pop())
    while opens and run and link(run[0]) in ("+", "or"):
        head.append(run.pop(0))
    links = [[replace(token, kind=link(token)) for token in some] for some in (head, tail)]
    if not run:
        return [*links[0], *links[1]]
    while closes and len(run) > 1 and run[-1].text.lower() in ("who", "that", "where"):
        run.pop()
    if closes and PREAMBLE.fullmatch(text_of(run) + " "):
        return [*links[0], *links[1]]
    return [*links[0], Token("word", text_of(run), run[0].start, run[-1].end), *links[1]]


def _with_lists_ruled_out(tokens: Sequence[Token]) -> list[Token]:
    """Makes a `not` of the "or" in `without said:a or said:b`. `not` itself binds tighter."""
    changed = list(tokens)
    for at in range(2, len(tokens) - 1):
        negation, first, link, second = changed[at - 2 : at + 2]
        is_list = link.text == "or" and {first.kind, second.kind} <= {"phrase", "field"}
        if is_list and negation.kind == "not" and negation.text.lower() != "not":
            changed[at] = replace(link, kind="not")
    return changed


def _with_implied_ands(tokens: Sequence[Token]) -> Iterator[Token]:
    last = "("
    for token in tokens:
        follows = last in (*_OPERANDS, ")")
        if follows and token.kind in (*_OPERANDS, *_SIGNS, "(", "not"):
            yield replace(token, kind="+")
        if token.kind != "+":
            yield replace(token, kind="not") if token.kind == "-" else token
        last = token.kind
