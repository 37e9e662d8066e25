"""Says what kind of English word a text is, by WordNet's nouns and the words of COCO's captions."""

from functools import cache

from shotsift.concepts.idf import common_words
from shotsift.concepts.wordnet import nouns
from shotsift.concepts.words import singulars

# WordNet lists named people together, from Aalto to Zworykin.
_NAMED_PEOPLE = range(10_806_693, 11_408_500)


def is_common_word(word: str) -> bool:
    """Returns whether a word in lower case is English, and no name. It may load WordNet."""
    forms = (word, *singulars(word))
    if any(form in common_words() for form in forms) or word.endswith(("ing", "ed", "ly")):
        return True
    return any(form in _nouns()[0] for form in forms)


def is_known_person(name: str) -> bool:
    return name in _nouns()[1]


def is_other_name(name: str) -> bool:
    """Returns whether it names a place or a thing, as "white house" does, and no person."""
    common, people, others = _nouns()
    return (name in others or name in common) and name not in people


@cache
def _nouns() -> tuple[set[str], set[str], set[str]]:
    """Returns the common nouns, the names of people and the other names, all in lower case."""
    common, people, others = set[str](), set[str](), set[str]()
    for number, names in nouns():
        is_person = number in _NAMED_PEOPLE
        for name in names:
            (common if name.islower() else people if is_person else others).add(name.lower())
    return common, people, others
