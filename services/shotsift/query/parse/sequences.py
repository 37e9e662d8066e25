"""Tells a `then` between two shots from one inside a description."""

from collections.abc import Sequence
from itertools import pairwise

from shotsift.query.parse import function_words as words
from shotsift.query.parse.phrasing import Find, is_adjective, is_person, is_verb
from shotsift.query.parse.tokens import Token

_DETERMINERS = (words.ARTICLES - {"his", "her", "their", "its"}) | words.NUMBERS


def starts_a_shot(before: Sequence[Token], after: Sequence[Token], find: Find) -> bool:
    """Returns whether the tokens after a `then` clearly name a new subject.

    They do in "a map, then an interview", but not in "a man opens a door then sits down".
    """
    if not (before and after):
        return False
    if after[0].kind != "word" or names_a_shot(after):
        return after[0].kind in ("word", "phrase", "field", "(", "not")
    left, right = ([token.text.lower().strip(",;.") for token in side] for side in (before, after))
    if right[0] in _DETERMINERS:
        # In "a man opens a door and then a window", the verb has two objects.
        verbs = pairwise(left[1:])
        has_verb = any(
            verb.endswith("s") and rest in _DETERMINERS and not find(verb) for verb, rest in verbs
        )
        return not (has_verb and len(right) == 2)
    if len(right) > 1 and right[1] in _DETERMINERS:
        return False
    if is_person(right[0], find):
        # "Then president Obama" is a title.
        return not (len(after) > 1 and after[1].text[0].isupper())
    # After a bare name, a word such as "waves" has no subject to be the verb of.
    is_name = before[-1].kind != "word" or len(left) == 1 or bool(find(" ".join(left)))
    if right[0].endswith(("s", "ing")) or right[0] in words.RELATIONS:
        return is_name and right[0] not in words.RELATIONS and not is_person(left[-1], find)
    if is_verb(right[0], find):
        return is_name and len(right) > 1 and right[0].endswith("ed") and bool(find(right[-1]))
    names = (" ".join(right[:length]) for length in (1, 2, 3))
    return is_name or is_adjective(right[0], find) or any(map(find, names))


def names_a_shot(tokens: Sequence[Token]) -> bool:
    """Returns whether the tokens start with such words as "a shot of"."""
    preamble = words.PREAMBLE.match(" ".join(token.text for token in tokens[:6]))
    return bool(preamble and preamble[0].endswith("of "))
