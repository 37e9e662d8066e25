"""Finds the concepts whose place a trained concept of the same name would take."""

from collections.abc import Iterable, Mapping

from shotsift.concepts.methods import TRAINED, kind_of
from shotsift.concepts.vocabulary import ConceptMatch, NameTable, Vocabulary
from shotsift.core.errors import ExistsError
from shotsift.core.folding import fold
from shotsift.v1.records_pb2 import Bank

_NAMES_SHOWN = 5


def namesakes(names: Iterable[str], banks: Mapping[str, Bank]) -> dict[str, ConceptMatch]:
    """Gives the concept that each name finds, as a synonym or a plural too, if there is one."""
    vocabulary = Vocabulary(NameTable(banks), dict.fromkeys(banks, 1), 1)
    return {name: match for name in names if (match := vocabulary.find(name))}


def untrained(banks: Mapping[str, Bank]) -> dict[str, Bank]:
    return {key: bank for key, bank in banks.items() if kind_of(bank) != TRAINED}


def refuse_taken(names: Iterable[str], banks: Mapping[str, Bank]) -> None:
    """Raises ExistsError if any of the names already finds a concept."""
    if taken := [_taken(name, match) for name, match in namesakes(names, banks).items()]:
        more = [f"and {len(taken) - _NAMES_SHOWN:,} more"] * (len(taken) > _NAMES_SHOWN)
        advice = "choose another name, or ask to replace it (--replace)"
        raise ExistsError(f"{', '.join(taken[:_NAMES_SHOWN] + more)}; {advice}")


def _taken(name: str, match: ConceptMatch) -> str:
    is_trained = kind_of(match.bank) == TRAINED
    kind = "a trained concept" if is_trained else f"a concept of the bank {match.bank.name}"
    other = "" if fold(name) == fold(match.concept.name) else f" ({match.concept.name})"
    return f"the name {name!r} already finds {kind}{other}"
