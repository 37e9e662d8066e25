"""Says from which raw score a concept matches."""

from collections.abc import Callable
from functools import cache, lru_cache, partial
from pathlib import Path

import numpy as np
from safetensors import safe_open

from shotsift.concepts.methods import METHODS, is_on_patches, method_of
from shotsift.concepts.vectors import built_in_path
from shotsift.core.arrays import Doubles
from shotsift.models import spec
from shotsift.v1.records_pb2 import Bank, Calibration, Concept


def calibration_of(bank: Bank, position: int) -> Calibration:
    return _calibration(bank, position, partial(_length_at, built_in_path(bank)))


def calibrations_of(bank: Bank) -> list[Calibration]:
    """Gives every concept's. It reads the bank's vectors only once."""
    lengths = cache(partial(_lengths, built_in_path(bank), slice(None)))

    def length_at(position: int) -> float:
        return spec.USUAL_LENGTH if (every := lengths()) is None else every[position]

    return [_calibration(bank, position, length_at) for position in range(len(bank.concepts))]


def _calibration(bank: Bank, position: int, length_at: Callable[[int], float]) -> Calibration:
    """A concept or a bank that has no calibration of its own gets one from its vector's length."""
    concept = bank.concepts[position]
    for holder in (concept, bank):
        if holder.HasField("calibration"):
            return holder.calibration
    if method_of(bank, concept) not in METHODS:
        return Calibration(midpoint=0, spread=1)
    return zero_shot_calibration(bank, concept, length_at(position))


def gains_of(bank: Bank, concept: Concept, calibration: Calibration) -> Doubles | None:
    """Gives the concept's `Term.gains`, if it has any."""
    is_broad = not bank.file and concept.name in spec.BROAD_MIDPOINTS
    if is_broad or not is_on_patches(bank, concept):
        return None
    log_odds = [spec.GAIN_BY_FRAMES.get(n, 0) for n in range(max(spec.GAIN_BY_FRAMES) + 2)]
    return np.array(log_odds, np.float64) * calibration.spread


def zero_shot_calibration(bank: Bank, concept: Concept, length: float) -> Calibration:
    constant, slope = METHODS[method_of(bank, concept)].midpoint
    return Calibration(midpoint=constant + slope * length, spread=spec.SPREAD_BY_LENGTH * length)


@lru_cache(4096)
def _length_at(path: Path, position: int) -> float:
    return (_lengths(path, slice(position, position + 1)) or [spec.USUAL_LENGTH])[0]


def _lengths(path: Path, part: slice) -> list[float] | None:
    """There is no file for an added bank, or for another release's built-in one."""
    if not (file := _opened(path)):
        return None
    vectors = file.get_slice("vectors")[part]
    return [float(np.linalg.norm(vector)) for vector in vectors.astype(np.float32)]


@lru_cache(64)
def _opened(path: Path) -> safe_open | None:
    return safe_open(path, framework="numpy") if path.exists() else None
