"""Reads a request that is only a list of things, such as "a cup or a glass, with a spoon"."""

from dataclasses import dataclass, field
from itertools import pairwise

from shotsift.query.parse.language import And, Keyword, Node, Or, flattened
from shotsift.query.parse.phrasing import (
    NOUN_PARTS,
    Find,
    Lexeme,
    Role,
    is_adjective,
    is_verb,
    lexemes_of,
)

_LINKS = ("and", "or", "with", ",", "also", "but")


@dataclass
class _Item:
    # The words that join it to the item before.
    links: list[str] = field(default_factory=list)
    has_article: bool = False
    parts: list[Lexeme] = field(default_factory=list)

    @property
    def text(self) -> str:
        return " ".join(part.text for part in self.parts).strip('"“”„ ')


def read_list(text: str, find: Find) -> Node | None:
    """Returns the things joined by `and` and `or`, or None if the text says more than that."""
    items = _items(lexemes_of(text, find))
    if not all(_is_thing(item, find) for item in items):
        return None
    if len(items) == 1 and len(items[0].parts) > 1:
        return None
    if not all(_stand_apart(*pair, find) for pair in pairwise(items)):
        return None
    groups: list[list[Node]] = []
    for number, item in enumerate(items):
        # A comma means what ends its list, as in "a goat, a sheep or a cow".
        link = next((later.links for later in items[number:] if later.links != [","]), [])
        if groups and "or" in link:
            groups[-1].append(Keyword(item.text))
        else:
            groups.append([Keyword(item.text)])
    return flattened(And, [flattened(Or, group) for group in groups])


def _items(lexemes: list[Lexeme]) -> list[_Item]:
    items = [_Item()]
    for lexeme in lexemes:
        parts = items[-1].parts
        if parts and (lexeme.text in _LINKS or (lexeme.is_quoted and parts[-1].is_quoted)):
            items.append(_Item())
        if lexeme.text in _LINKS:
            items[-1].links.append(lexeme.text)
        elif lexeme.text in ("a", "an", "the", "some", "any") and not items[-1].parts:
            items[-1].has_article = True
        elif lexeme.text not in "()":
            items[-1].parts.append(lexeme)
    return items


def _is_thing(item: _Item, find: Find) -> bool:
    """Returns whether it is a name, one word, or a noun of two words such as "trade name"."""
    if len(item.parts) == 1:
        return item.parts[0].role in (*NOUN_PARTS, Role.ALONE, Role.ACTION) or bool(find(item.text))
    is_noun = all(part.role in NOUN_PARTS for part in item.parts)
    return len(item.text.split()) == 2 and is_noun and not is_verb(item.parts[-1].text, find)


def _stand_apart(left: _Item, right: _Item, find: Find) -> bool:
    """Returns whether no word belongs to both, as "red" does in "a red hat or cap"."""
    if right.links == ["with"] and len(right.parts) > 1:
        return False
    if right.has_article or "with" in right.links or right.links in ([], [","]):
        return True
    if left.parts[0].is_quoted or right.parts[0].is_quoted:
        return True
    if is_adjective(left.parts[-1].text, find):  # "A red and white flag".
        return False
    sizes = len(left.parts), len(right.parts)
    return sizes == (1, 1) or ("or" in right.links and " " in left.text and " " in right.text)
