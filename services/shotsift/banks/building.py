"""Makes a bank, with the arrays of its file, from a category list or a classifier."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import xxhash

from shotsift.concepts import lists
from shotsift.concepts.calibration import zero_shot_calibration
from shotsift.concepts.defaults import RESERVED_NAMES
from shotsift.concepts.list_rows import Warn
from shotsift.concepts.methods import CLASSIFIER, ZERO_SHOT, make_bank
from shotsift.concepts.vectors import bank_arrays
from shotsift.config.groups import ModelSettings
from shotsift.core.errors import BadInputError
from shotsift.index.files import ArrayDict
from shotsift.models.model_files import find_model
from shotsift.models.spec import MODEL
from shotsift.v1.records_pb2 import Bank, Concept

BatchTracker = Callable[[range], Iterable[int]]


def checked_name(name: str) -> str:
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,63}", name := name.lower()):
        raise BadInputError("a bank's name is up to 64 letters, digits, - and _")
    if name in RESERVED_NAMES:
        raise BadInputError(f"the name {name} is taken by shotsift's own banks; choose another")
    return name


def list_bank(name: str, concepts: Sequence[Concept]) -> Bank:
    return make_bank(name, MODEL, ZERO_SHOT, concepts)


def classifier_bank(
    name: str, network_name: str, weights: Path | None, labels: Path | None, warn: Warn
) -> tuple[Bank, ArrayDict]:
    """Returns the bank and the network's weights, which are stored for extractors to load."""
    concepts = lists.read_labels(labels, warn) if labels else []
    if weights and not labels:
        raise BadInputError("a file of weights needs its --labels")
    from shotsift.models import networks

    if weights:
        published = networks.from_file(network_name, weights, len(concepts))
    else:
        published = networks.from_hub(network_name)
    concepts = concepts or lists.labelled(published.labels)
    if len(concepts) != published.classes:
        raise BadInputError(
            f"{network_name} has {published.classes:,} outputs, and there are "
            f"{len(concepts):,} labels; give them with --labels"
        )
    digest = xxhash.xxh3_64(published.network.SerializeToString())
    for _, array in sorted(published.weights.items()):
        digest.update(array.tobytes())
    bank = make_bank(name, f"{network_name}@{digest.hexdigest()}", CLASSIFIER, concepts)
    bank.network.CopyFrom(published.network)
    bank.calibration.CopyFrom(published.calibration)
    return bank, published.weights


def embed_names(settings: ModelSettings, bank: Bank, track: BatchTracker) -> ArrayDict:
    """Returns the bank's arrays, and gives each zero-shot concept its calibration."""
    from shotsift.models.arithmetic import Arithmetic
    from shotsift.models.text_tower import TextTower

    model_files = find_model(settings.model_dir, identity=MODEL)
    tower = TextTower(model_files, Arithmetic.choose(settings.device, settings.precision))
    arrays = bank_arrays(bank, tower.embed, track)
    for concept, vector in zip(bank.concepts, arrays.get("vectors", ()), strict=False):
        concept.calibration.CopyFrom(zero_shot_calibration(bank, concept, math.hypot(*vector)))
    return arrays
