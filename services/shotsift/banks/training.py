"""Trains concepts from examples, and puts them into the index's bank of trained concepts."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np
import xxhash

from shotsift.concepts.defaults import default_banks
from shotsift.concepts.methods import TRAINED, make_bank
from shotsift.concepts.namesakes import refuse_taken
from shotsift.concepts.svm import TrainedSvm, train
from shotsift.concepts.vectors import read_vectors
from shotsift.core.arrays import Floats
from shotsift.core.errors import BadInputError, NotFoundError
from shotsift.core.folding import concept_name, fold
from shotsift.core.limits import MAX_NAME_CHARACTERS
from shotsift.index.likeness import looks_and_lengths
from shotsift.index.snapshot import Place, Snapshot
from shotsift.index.store import Index
from shotsift.index.view import IndexView
from shotsift.indexer.banks import add_bank
from shotsift.indexer.service import Indexer
from shotsift.query.plan.examples import PictureEncoder, overview_for, read_examples
from shotsift.runtime.supervisor import for_request
from shotsift.v1.query_pb2 import TrainConceptRequest
from shotsift.v1.records_pb2 import Bank, Calibration, Concept

# Indexed shots are taken as wrong examples until there are this many.
_WRONG_EXAMPLES = 500


@dataclass
class Examples:
    """Holds an embedding for each right and each wrong example of one concept."""

    right: list[Floats] = field(default_factory=list)
    wrong: list[Floats] = field(default_factory=list)
    # Labelled shots, which are not to be drawn as further wrong examples.
    places: set[Place] = field(default_factory=set)

    def add_shot(self, place: Place, shows: bool, width: int) -> bool:
        """Adds a shot as an example. Returns False if it has no frame embeddings."""
        (vector,) = place[0].pooled_embeddings(np.array([place[1]]), width)
        if vector.any():
            (self.right if shows else self.wrong).append(vector)
            self.places.add(place)
        return bool(vector.any())


def find_shots(snapshot: IndexView, shot_ids: Collection[str]) -> dict[str, Place]:
    """Returns where each of the shots is stored, by its id in lower case."""
    return {
        shot_id.lower(): (segment, row)
        for segment in snapshot.segments
        for row, shot_id in segment.table.ids().items()
        if shot_id.lower() in shot_ids
    }


def fit(name: str, examples: Examples, snapshot: IndexView, *, fill_up: bool) -> TrainedSvm:
    """Trains one concept. With `fill_up`, random indexed shots are added as wrong examples."""
    if not fold(name) or len(name) > MAX_NAME_CHARACTERS:
        raise BadInputError(f"a concept's name needs a letter, and at most {MAX_NAME_CHARACTERS}")
    if fill_up:
        drawn = _sample(snapshot, _WRONG_EXAMPLES - len(examples.wrong))
        looks, _ = looks_and_lengths([p for p in drawn if p not in examples.places], snapshot)
        examples.wrong += [look for look in looks if look.any()]
    try:
        return train(np.array(examples.right), np.array(examples.wrong))
    except BadInputError as error:
        raise BadInputError(f"{name}: {error}") from None


def check_names(names: Iterable[str], snapshot: IndexView) -> None:
    """Refuses a name that finds a concept, or will once the default banks have scored a shot."""
    refuse_taken(names, {**default_banks(), **snapshot.banks})


def save(
    index: Index, model: str, changes: Mapping[str, TrainedSvm | None], *, replace: bool
) -> Bank | None:
    """Stores each concept, or deletes it if None. Returns the bank, or None if that is empty."""
    indexer = Indexer(index)
    with index.edit() as edit:
        if not replace:
            check_names(changes, edit.before)
        held: dict[str, tuple[Concept, Floats, float]] = {}
        for old in (bank for bank in edit.before.added_banks if bank.name == TRAINED):
            stored = read_vectors(old, index.checked_path)
            for concept, normal, bias in zip(
                old.concepts, stored.vectors, stored.biases, strict=True
            ):
                held[fold(concept.name)] = concept, normal, bias
        for name, trained in changes.items():
            if trained:
                concept = Concept(
                    name=name,
                    method=f"svm-{xxhash.xxh32_hexdigest(trained.normal.tobytes())}",
                    calibration=Calibration(spread=trained.margin / 3),
                )
                held[fold(name)] = concept, trained.normal, trained.bias
            elif not (held.pop(fold(name), None) or _is_trained(name, edit.before)):
                raise NotFoundError(f"there is no trained concept {name[:80]!r}")
        if held:
            concepts, normals, biases = zip(*held.values(), strict=True)
            bank = make_bank(TRAINED, model, TRAINED, concepts)
            arrays = {"vectors": np.stack(normals), "biases": np.array(biases, np.float32)}
            add_bank(edit, bank, arrays)
    if not held:
        indexer.drop_banks(lambda old: old.name == TRAINED)
        return None
    return bank


@for_request()
def train_from_marks(
    request: TrainConceptRequest,
    index: Index,
    snapshot: IndexView,
    see: PictureEncoder,
    backfill: Callable[[Bank], object],
) -> TrainedSvm:
    """Trains a concept from a request's examples, saves it, and scores every stored shot on it.

    `index` is the home shard, and `snapshot` has the shots of all shards.
    """
    name, examples = concept_name(request.name), Examples()
    for marked in read_examples(request.examples, overview_for(request.examples, snapshot), see):
        (examples.wrong if marked.wrong else examples.right).append(marked.vector)
        if place := marked.shot and snapshot.locate(marked.shot):
            examples.places.add(place)
    trained = fit(name, examples, snapshot, fill_up=True)
    if bank := save(index, snapshot.model, {name: trained}, replace=request.replace):
        backfill(bank)
    return trained


@for_request()
def forget(name: str, index: Index, backfill: Callable[[Bank], object]) -> None:
    """Removes a trained concept. The others move to a version of the bank without it."""
    if bank := save(index, index.snapshot().model, {name: None}, replace=True):
        backfill(bank)


def _is_trained(name: str, snapshot: Snapshot) -> bool:
    """After a removal that was cut short, an earlier version of the bank still has the concept."""
    banks = (bank for bank in snapshot.banks.values() if bank.name == TRAINED)
    return any(fold(concept.name) == fold(name) for bank in banks for concept in bank.concepts)


def _sample(snapshot: IndexView, count: int) -> Iterable[Place]:
    starts = np.cumsum([0, *(segment.table.shots for segment in snapshot.segments)])
    drawn = np.random.default_rng(0).choice(starts[-1], max(0, min(count, starts[-1])), False)
    numbers = starts.searchsorted(drawn, "right") - 1
    places = zip(map(snapshot.segments.__getitem__, numbers), drawn - starts[numbers], strict=True)
    found = [
        (s, int(at if s.table.kept is None else s.table.kept.nonzero()[0][at])) for s, at in places
    ]
    # So that the folds do not depend on where the shots are stored.
    return sorted(found, key=lambda place: place[0].table.facts(place[1])[1:3])
