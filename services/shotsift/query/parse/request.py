"""Reads any request: the query language, plain words, or the two mixed."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace

from shotsift.core.errors import BadInputError
from shotsift.core.folding import fold
from shotsift.core.limits import MAX_QUERY_CHARACTERS, MAX_QUERY_DEPTH, MAX_QUERY_TERMS
from shotsift.query.parse.english import read_keywords
from shotsift.query.parse.function_words import ANYTHING, PREAMBLE
from shotsift.query.parse.language import (
    And,
    Keyword,
    Node,
    Not,
    Or,
    Parser,
    flattened,
    keywords,
    mapped,
    parse,
    quotable,
    render,
)
from shotsift.query.parse.lists import read_list
from shotsift.query.parse.mixed import with_runs
from shotsift.query.parse.names import NameSearch
from shotsift.query.parse.negation import separate
from shotsift.query.parse.phrasing import Find
from shotsift.query.parse.refusals import refuse_unknown_syntax
from shotsift.query.parse.tokens import Token, tokenize, without_fields


@dataclass(frozen=True)
class Reading:
    root: Node
    # Whether the request was written in the query language, so that its reading is no news.
    is_formula: bool
    # The people whose names are also sought in text.
    names: Sequence[str] = ()


@dataclass(frozen=True)
class RequestReader:
    find: Find
    # Maps a word and the other keywords to the word, or to the concept that it means there.
    sense: Callable[[str, str], str]
    fields: Collection[str]
    scores_phrases: bool

    def read(self, text: str) -> Reading:
        """Raises BadInputError for a mistake, and for syntax that the language lacks."""
        if len(text) > MAX_QUERY_CHARACTERS:
            raise BadInputError(
                f"the query has {len(text):,} characters; the limit is {MAX_QUERY_CHARACTERS:,}"
            )
        if not text.strip():
            raise BadInputError("the query is empty")
        tokens = tokenize(text, self.fields)
        refuse_unknown_syntax(text, tokens, self.fields)
        formula = parse(text, tokens, self._is_concept)
        root = formula or Parser(text, with_runs(text, tokens, self.find), self._words).parse()
        root = mapped(root, self._settled)
        self._check_rendering(render(root))
        return Reading(root, formula is not None)

    def with_names(self, reading: Reading, text: str) -> Reading:
        """Has people's names sought in text too, unless that takes the reading past a limit."""
        search = NameSearch(self.find, lambda rest: self._settled(Keyword(rest)))
        root, names = search.widened(reading.root, without_fields(text))
        if not names or sum(1 for _ in keywords(root)) > MAX_QUERY_TERMS:
            return reading
        try:
            self._check_rendering(render(root))
        except BadInputError:
            return reading
        return Reading(root, False, names)

    def _check_rendering(self, text: str) -> None:
        """Refuses a request whose reading, with its added quotes and brackets, is past a limit."""
        if len(text) > MAX_QUERY_CHARACTERS:
            raise BadInputError(
                f"the query is read as {len(text):,} characters; "
                f"the limit is {MAX_QUERY_CHARACTERS:,}"
            )
        if text.count("(") + text.count("not ") > MAX_QUERY_DEPTH:
            parse(text, tokenize(text, self.fields), self._is_concept)

    def _is_concept(self, name: str) -> bool:
        return self.find(name) is not None

    def _settled(self, keyword: Keyword) -> Keyword:
        """Returns the keyword as it is read from its own rendering."""
        text = quotable(keyword.text)
        # Chinese has no spaces, and few of its words have more than two characters.
        is_several = " " in fold(text) or sum("\u3400" <= c <= "\u9fff" for c in text) > 2
        is_phrase = is_several and self.scores_phrases and not (keyword.field or self.find(text))
        return replace(keyword, text=text, is_phrase=is_phrase)

    def _words(self, token: Token) -> Node:
        """Reads a run of plain words."""
        whole = " ".join(token.text.split())
        text = PREAMBLE.sub("", whole, count=1).rstrip(" .!?")
        parts = separate(text, self.find)
        wanted = None
        if not (parts.ruled_out and ANYTHING.fullmatch(parts.wanted)):
            wanted = self._wanted(parts.wanted or whole)
        context = [keyword.text for keyword, _ in keywords(wanted)] if wanted else []

        def in_sense(keyword: Keyword) -> Keyword:
            others = " ".join(text for text in context if text != keyword.text)
            return Keyword(self.sense(keyword.text, others))

        nodes = [wanted] if wanted else []
        nodes += (Not(self._ruled_out(part)) for part in parts.ruled_out)
        if parts.is_choice and wanted:
            nodes = [Or((wanted, flattened(And, nodes[1:])))]
        root = flattened(And, nodes)
        if sum(1 for _ in keywords(root)) > MAX_QUERY_TERMS and not parts.ruled_out:
            return Keyword(text)
        return self._distinct(mapped(root, in_sense))

    def _wanted(self, text: str) -> Node:
        read = read_list if self.scores_phrases else read_keywords
        return read(text, self.find) or Keyword(_unquoted(text))

    def _ruled_out(self, text: str) -> Keyword:
        name = _unquoted(text)
        if not (self.scores_phrases or self.find(name) or name != text):
            name = name.split()[-1]
        return Keyword(name.lower() if " " not in name or self.find(name) else name)

    def _distinct(self, node: Node) -> Node:
        """Keeps one mention of each concept in an `and` or an `or`."""
        if not isinstance(node, And | Or):
            return node
        operands = {self._identity(o): o for o in map(self._distinct, node.operands)}
        return flattened(type(node), list(operands.values()))

    def _identity(self, node: Node) -> object:
        if isinstance(node, Keyword):
            match = self.find(node.text)
            return match.concept.name if match else fold(node.text)
        return (self._identity(node.operand),) if isinstance(node, Not) else node


def _unquoted(text: str) -> str:
    is_paired = sum(map(text.count, '"“”„')) % 2 == 0
    bare = " ".join(text.translate(dict.fromkeys(map(ord, '"“”„'))).split())
    return bare if is_paired and bare else text
