"""Cuts a request in plain English into things, actions and the words between them."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from shotsift.concepts.methods import ACTIONS
from shotsift.concepts.vocabulary import ConceptMatch
from shotsift.query.parse import function_words as words
from shotsift.query.parse.tokens import IDIOMS, QUOTED

# A negation that is still in the text is part of a name, as in "a no parking sign".
_TOKEN = re.compile(
    rf"""{QUOTED}|(?:{IDIOMS})\b
    |(?:(?:do\ )?(?:no|not|non|never|without)\ )?[^\W_]+(?:['\u2019.-][^\W_]+)*|[,;.()]""",
    re.IGNORECASE | re.VERBOSE,
)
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
    def is_quoted(self) -> bool:
        return self.text[-1] in '"“”'


def lexemes_of(request: str, find: Find) -> list[Lexeme]:
    spelled = respelled(request, [*words.SPELLINGS, (words.FILLER, " ")])
    return list(_lexemes(_TOKEN.findall(spelled), find))


def respelled(text: str, spellings: Sequence[tuple[re.Pattern[str], str]]) -> str:
    """Replaces each pattern with its meaning, outside quotation marks."""
    parts = re.split(f"({QUOTED})", text)
    for pattern, meaning in spellings:
        parts[::2] = [pattern.sub(meaning, part) for part in parts[::2]]
    return " ".join("".join(parts).split())


def is_verb(word: str, find: Find) -> bool:
    """Returns whether the word is known as a verb, or is a participle that names no thing."""
    if match := find(word):
        # The actions include sports and events, which are nouns.
        return match.method == ACTIONS.name and match.concept.name.split()[0].endswith("ing")
    is_participle = len(word) > 4 and word.endswith(("ing", "ed")) and word not in words.ING_NOUNS
    return is_participle or word in words.LIGHT_VERBS


def is_adjective(word: str, find: Find) -> bool:
    return bool((match := find(word)) and match.bank.name == "attributes")


def is_person(word: str, find: Find) -> bool:
    return bool((match := find(word)) and match.bank.name == "people")


def _lexemes(tokens: Sequence[str], find: Find) -> Iterator[Lexeme]:
    start, before = 0, Role.RELATION
    while start < len(tokens):
        length = name_length(tokens[start:], find)
        text = " ".join(tokens[start : start + length])
        start += length
        after = tokens[start].lower() if start < len(tokens) else "."
        before = _role(text, before, after, find)
        yield Lexeme(before, text if text[-1] in '"“”' else text.lower())


def name_length(tokens: Sequence[str], find: Find) -> int:
    """Returns how many leading tokens make up the longest name of a concept, or else 1."""
    first = _FUNCTION_WORDS.get(tokens[0].lower())
    if first not in (Role.ARTICLE, Role.JOINER, Role.OR, Role.COMMA):
        for length in range(min(len(tokens), _LONGEST_NAME_WORDS), 1, -1):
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
        return Role.QUALITY if opens_a_name and is_adjective(text, find) else Role.THING
    is_gerund = word.split()[0].endswith("ing") and word not in words.ING_NOUNS
    if before in (Role.ARTICLE, Role.LIGHT_VERB if opens_a_name else None) or (
        before is Role.QUALITY and not is_gerund
    ):
        return Role.QUALITY if opens_a_name or not match else Role.THING
    if match:
        return Role.ACTION if is_gerund or is_verb(text, find) else Role.THING
    if is_gerund:
        return Role.ACTION
    if word.endswith(("ed", "ly")) and len(word) > 4 and (before is Role.THING or not opens_a_name):
        return Role.RELATION
    return Role.QUALITY
