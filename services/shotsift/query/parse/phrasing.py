"""Cuts a request in plain English into things, actions and the words between them."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from shotsift.concepts.methods import ACTIONS
from shotsift.concepts.vocabulary import ConceptMatch
from shotsift.query.parse import function_words as words

_TOKEN = r"""(?<!\w)(?i:(?:FIELDS): ?)?["“„][^"“”]+["“”]|[^\W_]+(?:['\u2019.-][^\W_]+)*|[,;.()]"""
_LONGEST_NAME_WORDS = 5

Find = Callable[[str], ConceptMatch | None]


class Role(Enum):
    THING = auto()
    ACTION = auto()
    # A word that describes the thing after it, or is unknown.
    QUALITY = auto()
    # A keyword that joins no other: a quoted phrase, or a word such as "outdoors".
    ALONE = auto()
    LIGHT_VERB = auto()
    ARTICLE = auto()
    JOINER = auto()
    RELATION = auto()
    NEGATION = auto()
    OR = auto()
    COMMA = auto()


NOUN_PARTS = (Role.THING, Role.QUALITY)
_FUNCTION_WORDS = {
    word: role
    for role, some in [
        (Role.ALONE, words.ADVERBS),
        (Role.RELATION, words.RELATIONS),
        (Role.LIGHT_VERB, words.LIGHT_VERBS),
        (Role.ARTICLE, words.ARTICLES),
        (Role.JOINER, words.JOINERS),
        (Role.NEGATION, words.NEGATIONS),
        (Role.OR, words.ALTERNATIVES),
        (Role.COMMA, {","}),
        (Role.RELATION, set(";.()")),
    ]
    for word in some
}


@dataclass(frozen=True)
class Lexeme:
    role: Role
    text: str

    @property
    def field(self) -> str:
        """Gives the field's name, as in said:"words", or else an empty string."""
        return found[1].casefold() if (found := re.match(r"(\w+):", self.text)) else ""


def lexemes_of(request: str, find: Find, fields: Iterable[str]) -> list[Lexeme]:
    names = "|".join(fields)
    request = re.sub(rf'(?i)\b({names}):([^\s()"“„]+)', r'\1:"\2"', request)
    parts = re.split(r'(["“„][^"“”]+["“”])', request)
    for pattern, meaning in [*words.SPELLINGS, (words.FILLER, " ")]:
        parts[::2] = [pattern.sub(meaning, part) for part in parts[::2]]
    return list(_lexemes(re.findall(_TOKEN.replace("FIELDS", names), "".join(parts)), find))


def _lexemes(tokens: Sequence[str], find: Find) -> Iterator[Lexeme]:
    start, before = 0, Role.RELATION
    while start < len(tokens):
        length = _name_length(tokens[start : start + _LONGEST_NAME_WORDS], find)
        text = " ".join(tokens[start : start + length])
        start += length
        after = tokens[start].lower() if start < len(tokens) else "."
        before = _role(text, before, after, find)
        yield Lexeme(before, text if text[-1] in '"“”' else text.lower())


def _name_length(tokens: Sequence[str], find: Find) -> int:
    """Returns how many leading tokens make up the longest name of a concept, or else 1."""
    first = _FUNCTION_WORDS.get(tokens[0].lower())
    if first not in (Role.ARTICLE, Role.JOINER, Role.OR, Role.COMMA):
        for length in range(len(tokens), 1, -1):
            if all(token[-1].isalnum() for token in tokens[:length]):
                match = find(" ".join(tokens[:length]))
                if match and tokens[length - 1].lower() not in words.ARTICLES:
                    return length
    return 1


def _role(text: str, before: Role, after: str, find: Find) -> Role:
    word = text.lower()
    if text[-1] in '"“”':
        return Role.ALONE
    opens_a_name = after[-1].isalnum() and after not in _FUNCTION_WORDS
    if word in ("inside", "outside") and (after in words.ARTICLES or after == "of"):
        return Role.RELATION
    is_noun = word in words.ALSO_NOUNS and before in (Role.ARTICLE, Role.QUALITY)
    if word in _FUNCTION_WORDS and not (is_noun and (word, after) != ("top", "of")):
        return _FUNCTION_WORDS[word]
    if re.fullmatch(r"\d+(st|nd|rd|th)?", word):
        # It is part of a name in "gate 7", and counts in "7 gates".
        return Role.QUALITY if before in NOUN_PARTS and not opens_a_name else Role.RELATION
    match = find(text)
    if match and match.method != ACTIONS.name:
        is_adjective = match.bank.name == "attributes" and opens_a_name
        return Role.QUALITY if is_adjective else Role.THING
    is_gerund = word.split()[0].endswith("ing") and word not in words.ING_NOUNS
    if before in (Role.ARTICLE, Role.LIGHT_VERB if opens_a_name else None) or (
        before is Role.QUALITY and not is_gerund
    ):
        return Role.QUALITY if opens_a_name or not match else Role.THING
    if match:
        # The actions include sports and events, which are nouns.
        is_verb = is_gerund or match.concept.name.split()[0].endswith("ing")
        return Role.ACTION if is_verb else Role.THING
    if is_gerund:
        return Role.ACTION
    if word.endswith(("ed", "ly")) and len(word) > 4 and (before is Role.THING or not opens_a_name):
        return Role.RELATION
    return Role.QUALITY
