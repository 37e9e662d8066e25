"""Cuts a query into words, quoted phrases, fields, brackets and operators."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from shotsift.core.errors import BadInputError
from shotsift.core.folding import fold

OPERATORS = ("and", "or", "not", "then")
# "Then" is a time after these words, as in "back then" and "the then president".
BEFORE_A_TIME = frozenset("back since until till by even just only now the his her their".split())
QUOTED = r'(?<![^\W_])["“„](?![\s„]*["“”])[^"“”]*["“”]'

# A quotation mark opens a phrase only at the start of a word: 12" is a length.
_TOKEN = r"""(?P<bracket>[()])
    | (?P<or>\|\|?) | (?P<and>&&)
    | (?<![^\s(|&])(?P<sign>[-+!\u2212\u2013])(?=[^\W\d]|["“„(])
    | (?P<quoted_field>(?i:FIELDS))\ ?:\s*['\u2018](?P<quoted_words>[^"“”]+?)['\u2019](?!\w)
      (?P<quoted_slack>~[0-9]*(?![^\s()|&,]))?
    | (?P<word_field>(?i:FIELDS))\ ?:\s*(?P<field_word>[^\s()|"“„]+)
    | (?:(?P<field>(?i:FIELDS))\ ?:\s*(?=["“„]))?["“„](?P<phrase>[^"“”]*)(?P<closed>["“”])?
      (?(field)(?P<slack>~[0-9]*(?![^\s()|&,]))?)
    | (?P<word>(?i:(?:IDIOMS)\b)|(?:(?!&&)[^\s()|])+)"""
# The operators in these are only words.
_IDIOMS = """rock and roll, rhythm and blues, search and rescue, hit and run, stop and search,
    bed and breakfast, park and ride, hide and seek, then and now, now and then, not guilty,
    not allowed, not permitted""".split(",")
IDIOMS = "|".join(r"\ ".join(idiom.split()) for idiom in _IDIOMS)
IDIOM_ENDS = frozenset(idiom.split()[-1] for idiom in _IDIOMS)
_CONTEXT_CHARACTERS = 35


@dataclass(frozen=True)
class Token:
    kind: str  # "word", "phrase", "field", "(", ")", "+", "-", an operator or "end"
    text: str
    start: int
    end: int
    field: str = ""
    slack: str = ""


def error_at(text: str, position: int, cause: str) -> BadInputError:
    """Returns an error that points at a character of the query."""
    start = max(0, position - _CONTEXT_CHARACTERS)
    excerpt = re.sub(r"\s", " ", text[start : position + _CONTEXT_CHARACTERS])
    return BadInputError(
        f"{cause} at character {position + 1}\n  {excerpt}\n  {' ' * (position - start)}^"
    )


def tokenize(text: str, fields: Iterable[str]) -> list[Token]:
    """Raises BadInputError for a bracket or a quotation mark that has no partner."""
    pattern = _TOKEN.replace("FIELDS", "|".join(fields)).replace("IDIOMS", IDIOMS)
    tokens: list[Token] = []
    open_brackets: list[int] = []
    for match in re.finditer(pattern, text, re.VERBOSE):
        token = _token(match, tokens[-1] if tokens else None)
        if token.kind == "(":
            open_brackets.append(token.start)
        elif token.kind == ")":
            if not open_brackets:
                raise error_at(text, token.start, "nothing opens the parenthesis")
            open_brackets.pop()
        tokens.append(token)
    if open_brackets:
        raise error_at(text, open_brackets[-1], "nothing closes the parenthesis")
    return tokens


def without_fields(text: str) -> str:
    """Returns the request with a comma in place of each field."""
    return re.sub(rf"\w+:\s*(?:{QUOTED}|'[^']*'|\S+)", ",", text).strip()


def _token(match: re.Match[str], before: Token | None) -> Token:
    text, span = match.string, match.span()
    if word := match["word"]:
        kind = word.lower() if word.lower() in OPERATORS else "word"
        after_word = before.text.lower() if before and before.kind == "word" else ""
        if kind == "then" and after_word in BEFORE_A_TIME:
            kind = "word"
        return Token(kind, word, *span)
    if match["bracket"]:
        return Token(match[0], match[0], *span)
    if match["or"] or match["and"]:
        return Token("or" if match["or"] else "and", match[0], *span)
    if match["sign"]:
        return Token("+" if match[0] == "+" else "-", match[0], *span)
    if match["phrase"] is not None and not match["closed"]:
        raise error_at(text, span[0], "nothing closes the quotation mark")
    # A quotation mark inside a field's word could not be written back.
    words = (match["quoted_words"] or match["field_word"] or match["phrase"]).replace("”", " ")
    if field := (match["quoted_field"] or match["word_field"] or match["field"] or "").casefold():
        slack = match["slack"] or match["quoted_slack"] or ""
        if match["field_word"] and (ending := re.search(r"(~[0-9]*)[,;]?$", words)):
            words, slack = words[: ending.start()], ending[1]
        if not fold(words):
            raise error_at(text, span[0], f"{field}: needs a word")
        return Token("field", " ".join(words.split()), *span, field, slack)
    if not words.strip():
        raise error_at(text, span[0], "the phrase is empty")
    return Token("phrase", " ".join(words.split()), *span)
