"""Refuses filters and operators that the language lacks, which would be searched as pictures."""

import re
from collections.abc import Collection, Sequence

from shotsift.query.parse.tokens import OPERATORS, Token, error_at

_CHANNEL = "give the channel as a filter: --channel NAME, or Channel on the page"
_TIME = "give the time as a filter: --since 2026-03-01 --until 2026-03-02, or the page's dates"
_FOLDER = "give the folder as a filter: --folder PATH"
_ORDER = "give the order as an option: --sort newest or oldest, or on the page"
_OPERATORS = "the operators are and, or, not and then"
_WILDCARDS = "there are no wildcards outside said: and text:; join the words with or"
_LENGTH = "shots cannot be filtered by their length"
_FILTERS = {
    name: advice
    for names, advice in [
        ("channel channels ch station network source", _CHANNEL),
        ("since until before after date time day year from to aired", _TIME),
        ("folder path file filename dir", _FOLDER),
        ("sort order", _ORDER),
        ("duration length", _LENGTH),
        ("limit", "give the number of hits as an option: --limit N"),
        ("confidence", "give the least confidence as an option: --min-confidence P"),
    ]
    for name in names.split()
}
# With a space after its colon, one of these starts a headline: "Time: a clock on a wall".
_HEADINGS = ("time", "day", "order", "file", "station", "network", "source")

DAY_WORDS = frozenset(
    """yesterday today tonight tomorrow gestern heute aujourd'hui ayer hoy ieri oggi ontem hoje
    gisteren vandaag wczoraj dzisiaj вчера сегодня""".split()
)
_WEEKDAY = "(?:mon|tues|wednes|thurs|fri|satur|sun)day"
_MONTH = (
    "(?:january|february|april|june|july|august|september|october|november|december"
    "|(?-i:March|May)(?!\\ Day))"
)
_UNIT = "(?:minute|hour|day|week|month|year)s?"
_A_TIME = rf"""\b(?:{"|".join(sorted(DAY_WORDS))})\b | [昨今]天
    | \b(?:last|this)\ (?:night|morning|afternoon|evening|weekend|week|month|year|{_WEEKDAY})\b
    | \b(?:last|past|previous)\ (?:\d+\ ?[hd]|(?:\d+|few|two|three|seven|ten)\ {_UNIT})\b
    | \b(?:past|the\ last)\ (?:hour|week|month|year)\b | \b\w+\ {_UNIT}\ ago\b
    | \b\d{{4}}-\d\d-\d\d | \b\d\d?[./]\d\d?[./]\d{{4}}\b
    | \b(?:\d\d?\w*\ {_MONTH}|{_MONTH}\ \d\d?\w*),?\ 20\d\d\b
    | \b(?:since|until|before|after|from|on|in|last)\ (?:{_WEEKDAY}|(?:\d\d?\w*\ )?{_MONTH})\b
    | \b(?:since|until|before|after|between)\ (?:19|20)\d\d\b | \b(?:in|from)\ 20\d\d\b
    | \b(?:since|until|before|after|at|from|between)\ \d\d?(?::\d\d|(?:\.\d\d)?\ ?[ap]m)\b"""
_REFUSED = [
    (re.compile(pattern, re.IGNORECASE | re.VERBOSE), advice)
    for pattern, advice in [
        (_A_TIME, _TIME),
        (r"\b(?:on|from)\ channel\ \w+|(?-i:\bchannel\ [A-Z]{2,})", _CHANNEL),
        (r"\b(?:latest|newest|oldest|recent)\ (?:shots?|clips?|videos?|footage)\b", _ORDER),
        (r"\b(?:newest|oldest|latest)\ first\b|\bsort(?:ed)?\ by\b", _ORDER),
        (r"\b(?:longer|shorter)\ than\ \d+\ ?(?:s|secs?|seconds?|minutes?)\b", _LENGTH),
        (r"(?<!\S)--[a-z][\w-]+", "an option goes outside the query"),
        (r"[^\W\d]+\*|\*[^\W\d]+|\w+~\d*(?!\S)", _WILDCARDS),
        (r"\^[\d.]+", "a keyword cannot be given a weight"),
        (r"(?-i:\b(?:NEAR|ADJ|W)/\d+|\b(?:XOR|NAND|ANDNOT)\b)|~\w+|!=|&!", _OPERATORS),
        (r"[-=]?>+|→", "for one shot after another, write A then B"),
    ]
]


def refuse_unknown_syntax(text: str, tokens: Sequence[Token], fields: Collection[str]) -> None:
    """Raises BadInputError, with the right form, for the first such thing outside quotes."""
    bare = text
    for number, token in enumerate(tokens):
        if token.kind == "field":
            _check_field(text, token, tokens[number + 1 :])
        elif token.kind == "word" and token.text.lower() in fields:
            starts = not number or tokens[number - 1].kind in (*OPERATORS, "(")
            if starts and (rest := tokens[number + 1 :]) and rest[0].kind in ("word", "phrase"):
                form = f'{token.text.lower()}:"{rest[0].text}"'
                if rest[0].kind == "phrase" or token.text.lower() == "said":
                    raise error_at(text, token.end, f"write {form}: a colon is missing")
        if token.kind in ("phrase", "field"):
            bare = bare[: token.start] + '"' * (token.end - token.start) + bare[token.end :]
    for match in re.finditer(r"(?<![\w'-])([A-Za-z_]+)(:|\ ?[<>]?=|\ ?[<>](?=\ ?\d))(\s?)", bare):
        name = match[1].lower()
        if name in fields:
            raise error_at(text, match.start(), f'write {name}:word or {name}:"some words"')
        is_prose = match[2] == ":" and (match[3] or match.end() == len(bare))
        if name in _FILTERS and not (is_prose and name in _HEADINGS):
            raise _not_a_picture(text, match, _FILTERS[name])
        if not is_prose:
            there = " or ".join(f'{field}:"words"' for field in fields)
            raise _not_a_picture(text, match, f"there is no field {name!r}, only {there}")
    for pattern, advice in _REFUSED:
        if found := pattern.search(bare):
            raise _not_a_picture(text, found, advice)


def _check_field(text: str, token: Token, rest: Sequence[Token]) -> None:
    written = text[token.start : token.end].removesuffix(token.slack)
    if written[-1] in "\"“”'\u2019":
        return
    if re.search(r"\*[\w*]|\W\*|\?\w|~", token.text) or token.text.startswith("*"):
        forms = f"{token.field}:inflat* and {token.field}:Zelensky~"
        raise error_at(text, token.start, f"there are no wildcards but those in {forms}")
    # In "said: climate change", nothing says where the words end.
    if " " in written and rest and (token.text.lower() in OPERATORS or rest[0].kind == "word"):
        form = f'{token.field}:"{token.text} {rest[0].text}"'
        raise error_at(text, token.start, f"quote the words, as in {form},")


def _not_a_picture(text: str, match: re.Match[str], advice: str) -> Exception:
    cause = f"{advice}. To look for it in the picture, put quotes around {match[0].strip()!r}"
    return error_at(text, match.start(), cause)
