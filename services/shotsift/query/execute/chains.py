"""Chains of shots in bulk, as a sequence builds them step by step."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from shotsift.core.arrays import Doubles, Rows
from shotsift.index.snapshot import NumberedPlaces
from shotsift.query.execute.timelines import Moments


class Chains(NamedTuple):
    """The start and the end are the first shot's."""

    scores: Doubles
    starts: Moments
    ends: Moments
    # (chains, steps, 2). While chains are being found, it has only their first step.
    places: NumberedPlaces

    def at(self, positions: Rows) -> "Chains":
        return Chains._make(values.take(positions, axis=0) for values in self)


_NO_MOMENTS = np.zeros(0, np.complex128)
NO_CHAINS = Chains(np.zeros(0), _NO_MOMENTS, _NO_MOMENTS, np.zeros((0, 1, 2), np.int64))


def in_order(parts: Iterable[Chains]) -> Chains:
    """Joins the chains, sorted by timeline and start."""
    chains = Chains._make(map(np.concatenate, zip(*parts, strict=True)))
    return chains.at(np.argsort(chains.starts, kind="stable"))


def best_in(scores: Doubles, firsts: Rows, lasts: Rows) -> Rows:
    """Gives where the first maximum of each range lies.

    Each round finds it for all stretches of twice the last width. Two such cover a range.
    """
    chosen, lengths = firsts.copy(), lasts - firsts
    best, width = np.arange(len(scores)), 1

    def better(earlier: Rows, later: Rows) -> Rows:
        return np.where(scores[later] > scores[earlier], later, earlier)

    while len(wide := np.flatnonzero(lengths > width)):
        due = wide[lengths[wide] <= 2 * width]
        chosen[due] = better(best[firsts[due]], best[lasts[due] - width])
        best, width = better(best[:-width], best[width:]), 2 * width
    return chosen
