"""Widens a request for a person to where the name is said or shown, as no face is identified."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from shotsift.query.parse.language import And, Keyword, Node, Not, Or, flattened, keywords
from shotsift.query.parse.people import TITLES, names_to_seek
from shotsift.query.parse.phrasing import Find

_FIELDS = ("said", "text")
_TITLED = rf"(?:(?:the|then|former|prime|{'|'.join(sorted(TITLES))})\W+)*"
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
            rest, own = node.text, []
            for name in [*written, *names_to_seek(node.text, self.find)]:
                words = r"\W+".join(map(re.escape, name.split()))
                pattern = rf"(?i)\b{_TITLED}{words}\b"
                if re.search(pattern, rest):
                    rest = re.sub(pattern, _SOMEONE, rest)
                    own.append(name)
            names.extend(own)
            return flattened(Or, [self._in_text(own, rest), node]) if own else node

        return widen(root), [*dict.fromkeys(names)]

    def _in_text(self, names: list[str], rest: str) -> Node:
        parts: list[Node] = [
            Or(tuple(Keyword(name, field=field, slack="~") for field in _FIELDS)) for name in names
        ]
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
