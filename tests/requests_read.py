"""Reads requests against the built-in banks, with no index."""

from shotsift.concepts.defaults import built_in_banks
from shotsift.concepts.vocabulary import NameTable, Vocabulary
from shotsift.query.parse.language import render
from shotsift.query.parse.request import RequestReader

BANKS = {bank.name: bank for bank in built_in_banks() if not bank.separate}
find = Vocabulary(NameTable(BANKS), dict.fromkeys(BANKS, 1), 1).find


def formula(text, phrases=True):
    return (
        RequestReader(find, lambda word, context: word, ["said", "text"], phrases).read(text).root
    )


def reading(text, phrases=True):
    return render(formula(text, phrases))


def table(text):
    """Takes lines of `request => reading`. A request alone is read as one phrase."""
    rows = (line.strip().partition(" => ") for line in text.strip().splitlines())
    return [(request, meaning or f'"{request}"') for request, _, meaning in rows]
