"""Widens a request for a person to where the name is said or shown, as no face is identified."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import product

from shotsift.index.words import is_short_name, words_of
from shotsift.query.parse.language import And, Keyword, Node, Not, Or, flattened, keywords
from shotsift.query.parse.people import TITLES, names_to_seek
from shotsift.query.parse.phrasing import Find

_FIELDS = ("said", "text")
_TITLED = rf"(?:(?:the|then|former|prime|{'|'.join(sorted(TITLES))})\W+)*"
# A middle initial is often not said, so the name is sought without it too.
_BETWEEN_NAMES = r"\W+(?:\w\.\s*)*"
_SOMEONE = "a person"
# What is left of a request that had only names.
_NOBODY_ELSE = re.compile(rf"(?:{_SOMEONE}|and|with|\W)*")


@dataclass(frozen=True)
class NameSearch:
    find: Find
    # Makes the keyword for a text, as it is read between quotation marks.
    keyword_for: Callable[[str], Keyword]

    def widened(self, root: Node, request: str) -> tuple[Node, list[str]]:
        """Gives the new formula and the names in it.

        A formula that has a `~` stays as it is, so that a widened one is read back unchanged.
        """
        if any(keyword.slack == "~" for keyword, _ in keywords(root)):
            return root, []
        # A keyword may have lost the capitals by which a name is known.
        written, names = names_to_seek(request, self.find), list[str]()

        def widen(node: Node) -> Node:
            if isinstance(node, Not):
                return node
            if not isinstance(node, Keyword):
                return flattened(type(node), [*map(widen, node.operands)])
            if node.field or self.find(node.text):
                return node
            rest, own = node.text, dict[str, str]()
            for name in [*written, *names_to_seek(node.text, self.find)]:
                words = _BETWEEN_NAMES.join(map(re.escape, name.split()))
                pattern = rf"(?i)\b{_TITLED}({words})\b"
                if found := re.search(pattern, rest):
                    rest = re.sub(pattern, _SOMEONE, rest)
                    own[name] = found[1]
            names.extend(own)
            return flattened(Or, [self._in_text(own, rest), node]) if own else node

        return widen(root), [*dict.fromkeys(names)]

    def _in_text(self, names: Mapping[str, str], rest: str) -> Node:
        """Takes each name with the way the request has it, which may add initials."""
        parts: list[Node] = []
        for name, written in names.items():
            words = words_of(written)
            has_initials = words != words_of(name) and is_short_name(words)
            forms = product([name, written] if has_initials else [name], _FIELDS)
            parts.append(Or(tuple(Keyword(form, field=field, slack="~") for form, field in forms)))
        if not _NOBODY_ELSE.fullmatch(rest):
            parts.append(self.keyword_for(rest))
        return flattened(And, parts)


def stand_ins(node: Node) -> Iterator[Keyword]:
    """Yields each picture keyword that an `or` offers in place of a name that is said or shown."""
    if isinstance(node, Keyword | Not):
        return
    has_name = any(k.slack == "~" and not negated for k, negated in keywords(node))
    for operand in node.operands:
        if isinstance(node, Or) and has_name and isinstance(operand, Keyword) and not operand.field:
            yield operand
        yield from stand_ins(operand)
