"""Separates what a request rules out from what it asks for.

A picture model ignores "without", so such a part must leave the text and become a `not`.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from shotsift.concepts.lexicon import is_common_word
from shotsift.query.parse import negation_words as lists
from shotsift.query.parse.function_words import ADVERBS, ARTICLES, NUMBERS, PREPOSITIONS
from shotsift.query.parse.negation_words import ENGLISH, Language
from shotsift.query.parse.phrasing import (
    Find,
    is_adjective,
    is_person,
    is_verb,
    name_length,
    respelled,
)
from shotsift.query.parse.tokens import QUOTED

_WORD = re.compile(rf"{QUOTED}|[,;:()]|[.!?](?!\S)|(?:(?![.!?](?!\S))[^\s,;:()])+")
_MARKS = frozenset(",;:().!?-\u2013\u2014")
_LANGUAGES = {word: language for language in lists.LANGUAGES for word in language.negations}
_PAIRS = {word for some in lists.LANGUAGES for word in some.negations | some.ends if " " in word}
# After these, "no war banners" are banners that are missing. After others, they say "no war".
_BEFORE_A_LACK = ENGLISH.leads - {"do", "holding", "carrying"} | _MARKS
_IDLE = re.compile(
    r"(?:(?:is|are) )?(?:visible|present|anywhere|(?:around|inside)$|at all|to be seen"
    r"|(?:in|on|around) (?:it|them|sight|view|(?:the )?(?:shot|frame|picture|background))"
    r"|(?:in|on) (?:his|her|their|its) \w+|on$|please)\b"
)


@dataclass(frozen=True)
class Parts:
    wanted: str
    ruled_out: list[str]
    # Whether "or" joins the two, as in "a bicycle or no car".
    is_choice: bool = False


def separate(request: str, find: Find) -> Parts:
    text, ruled_out = _separate_compounds(respelled(request, lists.SPELLINGS), find)
    reader = _Reader(text, find)
    words, kept, is_choice, at = reader.words, list[int](), False, 0
    spoken = ENGLISH
    while at < len(words):
        language = reader.negation_at(at)
        items, end = reader.scope(at, language) if language else ([], at)
        if not (language and items):
            kept.append(at)
            at += 1
            continue
        if kept and words[kept[-1]] == "or":
            is_choice = not ruled_out
            kept.pop()
        while kept and words[kept[-1]] in language.leads | _MARKS - {")"}:
            kept.pop()
        ruled_out += (_marked(item, language, find) for item in items)
        at, spoken = end, language
        while at < len(words) and words[at] in _joining(words, kept, at, language):
            at += 1
    return Parts(_marked(reader.text_of(kept), spoken, find), ruled_out, is_choice)


def _marked(text: str, language: Language, find: Find) -> str:
    """Keeps a foreign word from being taken for an English concept other than its own."""
    if language is not ENGLISH:
        nouns = " ".join(word for word in text.lower().split() if word not in language.articles)
        if nouns in lists.PEOPLE:
            return lists.PEOPLE[nouns]
    is_ambiguous = language.article and not text.endswith("s") and find(text)
    return f"{language.article} {text}" if is_ambiguous else text


def _joining(words: Sequence[str], kept: Sequence[int], at: int, language: Language) -> set[str]:
    """Returns the words at `at` that only joined the rest to the part that has been cut out."""
    if not kept:
        return {*_MARKS, *language.links, "but", "with", "just", "only"} - {"("}
    if language is not ENGLISH and at == len(words) - 1:  # "Ein Mann, der keinen Hut trägt".
        return set(language.leads)
    is_open = sum((words[k] == "(") - (words[k] == ")") for k in kept) > 0
    return ({"but"} if "with" in words[at + 1 : at + 2] else set()) | (set() if is_open else {")"})


def _separate_compounds(text: str, find: Find) -> tuple[str, list[str]]:
    """Takes out the negations that no spaces set off: Chinese ones, and "car-free"."""
    ruled_out: list[str] = []

    def chinese(match: re.Match[str]) -> str:
        parts = lists.CHINESE_LINKS.split(match["part"])
        ruled_out.extend(lists.PEOPLE.get(part, part) for part in parts if part)
        return ""

    def free(match: re.Match[str]) -> str:
        if match[1].lower() == "hands" or not find(match[1]) or match[2] in lists.SIGNS:
            return match[0]
        ruled_out.append(match[1])
        return match[2] or ""

    parts = re.split(f"({QUOTED})", text)
    for number in range(0, len(parts), 2):
        rest, count = lists.CHINESE.subn(chinese, parts[number])
        if count:
            rest = rest.strip(" \uff0c。的也和")
            rest = lists.PEOPLE.get(re.sub("^一[个個位名]", "", rest), rest)
        parts[number] = re.sub(r"(?<![\w-])(\w+)-free\b(?: (\w+))?", free, rest)
    return "".join(parts), ruled_out


class _Reader:
    """Finds the negations in a text, and how far each reaches. A concept's name is one word."""

    def __init__(self, text: str, find: Find) -> None:
        self._text, self._find = text, find
        self._fixed = [match.span() for match in lists.FIXED.finditer(text)]
        matches = list(_WORD.finditer(text))
        singles = [match[0].lower() for match in matches]
        self.words: list[str] = []
        self._spans: list[tuple[int, int]] = []
        at = 0
        while at < len(singles):
            is_pair = " ".join(singles[at : at + 2]) in _PAIRS
            length = 2 if is_pair else name_length(singles[at:], find)
            self.words.append(" ".join(singles[at : at + length]))
            self._spans.append((matches[at].start(), matches[at + length - 1].end()))
            at += length

    def text_of(self, places: Sequence[int]) -> str:
        """Joins the words at these places, spaced as they were."""
        spans = (self._spans[at] for at in places)
        spaced = (self._text[a - (self._text[a - 1 : a] == " ") : b] for a, b in spans)
        return "".join(spaced).strip(" ,;:.")

    def negation_at(self, at: int) -> Language | None:
        word, before, after = self.words[at], self._word(at - 1), self._word(at + 1)
        language = _LANGUAGES.get(word)
        if not language or any(start <= self._spans[at][0] < end for start, end in self._fixed):
            return None
        if language is not ENGLISH:
            return language
        if word in ("no", "minus") and (before in ARTICLES or before in NUMBERS):
            return None
        if word == "no" and len(self.words) == 2 and is_verb(after, self._find):  # "No fishing".
            return None
        may_be_written = word == "no" or (word == "not" and not after.endswith("ing"))
        if may_be_written and before not in _BEFORE_A_LACK:
            for later in self.words[at + 1 : at + 5]:
                if later in ENGLISH.ends | ENGLISH.links | ENGLISH.articles - {"my", "our"}:
                    break
                if later in lists.SIGNS and later != after:
                    return None
        # In Portuguese, "homem no carro" is a man in the car.
        is_foreign = word == "no" and before.isalpha() and before not in ENGLISH.leads
        return None if is_foreign and not self._is_english(at - 1, at + 1) else language

    def scope(self, at: int, language: Language) -> tuple[list[str], int]:
        """Returns the things that the negation at `at` rules out, and the place after them."""
        items, start, end = list[str](), at + 1, at + 1
        while True:
            first = start
            while self._is_lead_in(first, language):
                first += 1
            last = self._item_end(at, first, language)
            if last == first:
                return items, end
            if items and last - first > 1 and is_adjective(items[-1], self._find):
                items[-1] += f" {self.words[last - 1]}"  # "Red or blue cars".
            items.append(self.text_of(range(first, last)))
            end = start = self._after_idle_words(last)
            while self._word(start) == "," or self._word(start) in language.links:
                start += 1
            if start == end or not self._goes_on(at, first, end, start, language):
                return items, end

    def _word(self, at: int) -> str:
        return self.words[at] if 0 <= at < len(self.words) else ""

    def _is_english(self, before: int, after: int) -> bool:
        def is_known(at: int) -> bool:
            return bool(self._find(self._word(at))) or is_common_word(self._word(at))

        is_name = self._text[self._spans[before][0]].isupper()
        return is_known(before) or (
            (is_name or self._word(after).endswith("s")) and is_known(after)
        )

    def _is_lead_in(self, at: int, language: Language) -> bool:
        word, after = self._word(at), self._word(at + 1)
        if word in language.articles or word == "(":
            return True
        is_relation = word in PREPOSITIONS or word in ("very", "yet", "even", "next", "close")
        is_front = word == "of" or (word in ("front", "top") and after == "of")
        return language is ENGLISH and (is_relation or is_front) and after not in {"", *_MARKS}

    def _is_boundary(self, at: int, language: Language) -> bool:
        word = self._word(at)
        return not word or word in _MARKS or word in language.links or bool(self.negation_at(at))

    def _item_end(self, negation: int, first: int, language: Language) -> int:
        at = first
        if language is ENGLISH and self._word(first) in ADVERBS:
            return first + 1
        while not self._is_boundary(at, language):
            if language is not ENGLISH:
                if self.words[at] in language.ends:
                    break
            elif not self._belongs(negation, first, at):
                break
            at += 1
        return at

    def _belongs(self, negation: int, first: int, at: int) -> bool:
        """Returns whether the English word at `at` is part of the item that starts at `first`."""
        word, before, after = self.words[at], self.words[at - 1], self._word(at + 1)
        if at == first:
            return word not in ENGLISH.ends
        if self._word(negation - 1) in ("a", "an", "the"):  # "A not very busy street".
            return False
        # "No people swimming" are swimmers, and "a man with no shirt swimming" is one.
        acts = at == first + 1 and is_person(before, self._find)
        if word in ("is", "are"):
            return acts and is_verb(after, self._find)
        takes_object = is_verb(before, self._find) or (
            at == first + 1 and self._word(negation - 1) in ("do", "does", "did")
        )
        if word in PREPOSITIONS:  # "Not looking at the camera", "no people on bikes".
            is_kind = after.endswith("s") and after not in ARTICLES and bool(self._find(after))
            return (takes_object and at <= first + 2) or (acts and is_kind)
        if word == "of" or before in ("of", "is", "are", *PREPOSITIONS, *ARTICLES):
            return word not in ENGLISH.ends
        if word in ENGLISH.ends or word in ARTICLES:
            return takes_object and word in ARTICLES
        if is_adjective(before, self._find) or takes_object:
            return True
        if is_verb(word, self._find):
            return acts or word.endswith("ed")
        # A noun ends at its plural, and "a hat" cannot go on with one: the next word is a verb.
        is_plural = before.endswith("s") and not before.endswith(("ss", "'s", "us", "news"))
        is_singular = self._word(first - 1) in ("a", "an")
        looks_finite = word.endswith("s") and not word.endswith(("ss", "us"))
        return not (is_plural or (looks_finite and (is_singular or after in ARTICLES)))

    def _after_idle_words(self, at: int) -> int:
        """Passes over words such as "in it" or "in sight"."""
        while idle := _IDLE.match(" ".join(self.words[at : at + 5])):
            covered = 0
            while covered < idle.end():
                covered += len(self.words[at]) + 1
                at += 1
        return at

    def _goes_on(self, negation: int, first: int, end: int, start: int, language: Language) -> bool:
        """Returns whether the words from `start` are ruled out too, after the links from `end`."""
        links, word = self.words[end:start], self._word(start)
        if not word or self.negation_at(start) or word in language.ends:
            return False
        if links == [","]:  # Only in a list: one that "and" or "or" ends, or one of plurals.
            for later in self.words[start:]:
                if later in language.links or later in language.ends:
                    return later in language.links
            return word.endswith("s") and self.words[end - 1].endswith("s")
        if language is not ENGLISH or "and" not in links:
            return True
        # "No cars and a tree" asks for a tree, and "without a hat and a coat" for no coat.
        is_new = self.words[negation] in ("no", "not") and word in {*ARTICLES, *NUMBERS, "lots"}
        # In "a man without a hat and a woman", the woman is not his to lack.
        if any(is_person(earlier, self._find) for earlier in self.words[:negation]):
            has_person = any(is_person(w, self._find) for w in self.words[start : start + 3])
            is_new |= has_person and not is_person(self.words[end - 1], self._find)
        was_verb = first > negation + 1 and self.words[first - 1].endswith("ing")
        is_alike = is_verb(word, self._find) == is_verb(self.words[first], self._find)
        return is_alike and not (is_new or (was_verb and word.endswith("ing")))
