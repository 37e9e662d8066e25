"""The kinds of term that a query asks for by a field's name, as in said:"words"."""

from collections.abc import Callable
from functools import partial

from shotsift.query.terms.coverage import SHOWN
from shotsift.query.terms.protocol import Term
from shotsift.query.terms.text import TextTerm
from shotsift.v1.query_pb2 import ROUTE_CAPTIONS, ROUTE_FIELD, Route

# Each makes a term from the words, and has the route that answers report for it.
FIELDS: dict[str, tuple[Callable[[str], Term], Route.ValueType]] = {
    "said": (TextTerm, ROUTE_CAPTIONS),
    "text": (partial(TextTerm, kinds=SHOWN), ROUTE_FIELD),
}
