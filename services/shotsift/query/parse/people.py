"""Guesses whether a request names a person, whose face no search can tell."""

import re
from itertools import takewhile

from shotsift.concepts.lexicon import is_common_word, is_known_person, is_other_name
from shotsift.index.words import is_short_name, words_of
from shotsift.query.parse.function_words import ARTICLES, JOINERS, RELATIONS
from shotsift.query.parse.phrasing import Find

TITLES = frozenset(
    """president chancellor minister senator governor mayor pope king queen prince princess mr mrs
    ms dr sir pm""".split()
)
# Those that are no common word, so that they mark a name in lower case too.
_GIVEN_NAMES = frozenset(
    """adam ahmed alan alex alexander ali andrew angela anna anne anthony antonio barack benjamin
    bernie boris brad brian carlos charles chris cristiano daniel david diana donald edward
    elizabeth elon emma emmanuel eric francis friedrich george giorgia greta harry henry hillary
    james jane jean jeff jennifer jim joe john jose joseph juan julia justin kamala kate keir kevin
    kim laura lewis lionel lisa liz luis maria marie martin mary matt michael michelle mike mohammed
    nancy narendra nelson nicolas nigel novak olaf oprah paul pedro peter rafael recep richard rishi
    robert roger ronald sarah serena stephen steve susan taylor theresa thomas tim tom tony ursula
    usain viktor vladimir volodymyr william xi""".split()
)
# The same goes for these, which are often written alone.
_SURNAMES = frozenset(
    """biden erdogan macron merkel messi modi musk netanyahu obama ronaldo scholz starmer trump
    zelensky zelenskyy""".split()
)
# A name that ends in one of these is a place's, a body's or an event's.
_OTHER_ENDS = frozenset(
    """street square road avenue bridge tower house palace building station airport stadium centre
    center city river island party news cup games day summit university hospital""".split()
)
_FUNCTION_WORDS = ARTICLES | JOINERS | RELATIONS | {"or", "not", "no", "without", "find", "show"}
_GERMAN = frozenset(
    "ohne kein keine keinen nicht der mit und oder auf im ein eine einem einer das".split()
)
# These are part of a name, since the given name alone would be anyone's.
_ROYAL_TITLES = frozenset("pope king queen prince princess".split())
# With the given names that are common words too.
_ANY_NAMES = (_GIVEN_NAMES | _SURNAMES) | frozenset(
    "bill bob carol frank grace jack jay mark max nick pat penny ray rob rose sue tiger".split()
)
_PARTICLES = "von|van|der|den|de|da|di|del|dos|du|la|le|al|el|bin|ben"
_LOWER_PAIR = "[a-z\u00e0-\u024f]{3,} [a-z\u00e0-\u024f]{3,}"
_WITH_APOSTROPHE = re.compile("[OD]['\u2019][A-Z][a-z]+")
_MIDDLE_INITIALS = re.compile(r"(?<=[a-z] )(?:[A-Z]\. ?)+(?=[A-Z][a-z'\u2019])")
_MOST_NAMES = 4


def names_to_seek(text: str, find: Find) -> list[str]:
    """Returns the names in the text that are worth a search of speech and screen text."""
    names: list[str] = []
    text = _MIDDLE_INITIALS.sub("", text)
    for _ in range(_MOST_NAMES):
        if not (name := persons_name(text, find) or _two_strange_words(text, find)):
            break
        # As in "Ursula von der Leyen".
        ending = rf"(?:(?: (?:{_PARTICLES}))+ \w+)?"
        if not (found := re.search(r"\W+".join(map(re.escape, name.split())) + ending, text)):
            break
        before, words, after = text[: found.start()], found[0].split(), text[found.end() :]
        text, lower = f"{before},{after}", [word.lower() for word in words]
        if titles := [at for at, word in enumerate(lower[:-1]) if word.rstrip(".") in TITLES]:
            names.append(" ".join(words[titles[-1] + (lower[titles[-1]] not in _ROYAL_TITLES) :]))
        elif not _is_thing(before, words, after):
            names.append(" ".join(words))
    return [name for name in names if is_short_name(words_of(name))]


def _is_thing(before: str, words: list[str], after: str) -> bool:
    """Returns whether the words are used as a thing's name, as in "a red Ferrari" or "Red Car"."""
    lower = [word.lower() for word in words]
    following = re.findall(r"\w+|\S", after.lower())[:1]
    if any(is_other_name(f"{lower[-1]} {word}") for word in following):
        return True  # As in "musk ox" and "Victoria Falls".
    if lower[-1] in _SURNAMES or (lower[0] in _ANY_NAMES and words[-1][0].isupper() and words[1:]):
        return False
    earlier = takewhile(_is_in_noun_phrase, re.findall(r"\w+|,", before.lower())[:-4:-1])
    later = takewhile(_is_in_noun_phrase, following)
    is_adjective = not words[1:] and any(w.isalpha() and not w.endswith(("s", "ed")) for w in later)
    return is_adjective or not ARTICLES.isdisjoint(earlier) or all(map(is_common_word, lower))


def _is_in_noun_phrase(word: str) -> bool:
    is_link = word == "," or word.endswith("ing") or word in _FUNCTION_WORDS
    return word in ARTICLES or not is_link


def _two_strange_words(text: str, find: Find) -> str | None:
    """Returns a name in lower case: two words together, where the rest of the text is English."""
    words = re.findall(r"[^\W\d_]+", text)
    if not re.search(_LOWER_PAIR, text) or not _GERMAN.isdisjoint(words):
        return None
    strange = (
        w for w in words if not (w in _FUNCTION_WORDS or find(w) or is_common_word(w.lower()))
    )
    name = " ".join(strange)
    return name if re.fullmatch(_LOWER_PAIR, name) and name in text else None


def persons_name(text: str, find: Find) -> str | None:
    """Returns the first words of the text that look like a person's name."""
    words: list[str] = re.findall(r"[^\W\d_]+(?:['\u2019](?!s\b)[^\W\d_]+)?\d*|\d+|[,;()]", text)
    lower = [word.lower() for word in words]
    is_german = not _GERMAN.isdisjoint(lower)

    def is_free(at: int) -> bool:
        if at >= len(words) or lower[at] in _FUNCTION_WORDS:
            return False
        return lower[at].isalpha() or bool(_WITH_APOSTROPHE.fullmatch(words[at]))

    def is_capital(at: int) -> bool:
        # German capitalizes every noun.
        return is_free(at) and not is_german and words[at][0].isupper() and words[at][-1].islower()

    def is_rare(at: int) -> bool:
        return is_free(at) and not (find(lower[at]) or is_common_word(lower[at]))

    at = 0
    while at < len(words):
        end = at
        while is_capital(end):
            end += 1
        name = " ".join(lower[at:end])
        if end - at > 1 and not find(name) and not is_other_name(name):
            is_heading = end - at > 2 and all(map(is_common_word, lower[at:end]))
            if lower[end - 1] not in _OTHER_ENDS and not is_heading:
                return " ".join(words[at:end])
        elif end - at <= 1:
            if lower[at] in _GIVEN_NAMES and is_free(at + 1) and lower[at + 1] not in _OTHER_ENDS:
                return " ".join(words[at : at + (1 if lower[at + 1].endswith("ing") else 2)])
            if lower[at] in TITLES and is_rare(at + 1):
                return " ".join(words[at : at + 2])
            is_name = is_rare(at) and not is_german
            is_name = is_name and (
                is_known_person(lower[at]) or bool(name and not is_other_name(name))
            )
            if is_name or lower[at] in _SURNAMES:
                return words[at]
        at = max(end, at + 1)
    return None
