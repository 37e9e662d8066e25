"""Scores frames on the banks that the settings name. Models are loaded on first use."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from shotsift.concepts.defaults import DEFAULT, built_in_banks, named_banks
from shotsift.concepts.methods import CLASSIFIER, is_derived, kind_of
from shotsift.concepts.vectors import patch_axes, read_vectors, space
from shotsift.config.groups import ModelSettings
from shotsift.core.cores import CoreBudget
from shotsift.core.errors import BadInputError, RetryError
from shotsift.core.records import ConceptVectors, ScoredFrames
from shotsift.extractor.scoring_process import Score, ScoringProcess
from shotsift.index.files import checked_path
from shotsift.models.model_files import find_model, imagenet_weights
from shotsift.models.spec import EMBEDDING_WIDTH, MODEL
from shotsift.storage.catalog import Catalog
from shotsift.storage.file_store import FileStore
from shotsift.v1.pipeline_pb2 import Registration
from shotsift.v1.records_pb2 import Bank

if TYPE_CHECKING:
    from shotsift.models.scorer import Head

_PAUSE_AFTER_OUTAGE_SECONDS = 30


def registration_for(names: Sequence[str], added: Sequence[Bank]) -> Registration:
    """Lists the banks that an extractor scores. Classifiers come last, as their outputs do."""
    by_name = {bank.name: bank for bank in (*built_in_banks(), *added)}
    banks = named_banks(names or [DEFAULT], by_name.values())
    if not banks:
        raise BadInputError(f"the index has no bank that is among {', '.join(names)}")
    scored = [bank for bank in banks if not is_derived(bank)]
    scored.sort(key=lambda bank: kind_of(bank) == CLASSIFIER)
    if all(kind_of(bank) == CLASSIFIER for bank in banks):
        return Registration(banks=scored)
    return Registration(model=MODEL, embedding_width=EMBEDDING_WIDTH, banks=scored)


class BankScorer:
    """With `open_catalog`, it takes up the banks that are added to the index while it runs."""

    def __init__(
        self,
        settings: ModelSettings,
        cores: CoreBudget,
        open_files: Callable[[], FileStore],
        open_catalog: Callable[[], AbstractContextManager[Catalog]] | None,
    ) -> None:
        self._settings = settings
        self._cores = cores
        self._open_files = open_files
        self._open_catalog = open_catalog
        self._added_keys: bytes | None = None
        self._registration: Registration | None = None
        self._scorer: Score | None = None
        self._paused_until = 0.0

    @property
    def registration(self) -> Registration:
        if self._registration is None:
            self._registration = registration_for(self._settings.banks, self._read_added() or ())
        return self._registration

    def refresh(self) -> None:
        if time.monotonic() < self._paused_until:
            return
        try:
            if (added := self._read_added()) is not None:
                registration = registration_for(self._settings.banks, added)
                if registration != self._registration:
                    self._registration, self._scorer = registration, None
        except (RetryError, BadInputError) as error:
            logging.getLogger(__name__).warning("the banks stay as they are: %s", error)
            self._paused_until = time.monotonic() + _PAUSE_AFTER_OUTAGE_SECONDS

    def fetch(self) -> None:
        """Downloads the models if that has not been done."""
        if self.registration.model:
            find_model(self._settings.model_dir, identity=MODEL)
        if any(kind_of(bank) == CLASSIFIER and not bank.file for bank in self.registration.banks):
            imagenet_weights()

    def load_apart(self, stopping: threading.Event) -> None:
        """Starts to load the models in a child process, unless --threads limits the cores."""
        if not self._cores.is_limited:
            self._scorer = ScoringProcess(
                partial(_load, self._settings, self._open_files, self.registration), stopping
            )

    def load(self) -> Score:
        """Returns the models, which it loads unless that has been done."""
        if self._scorer is None:
            with self._cores.hold():
                self._scorer = _load(
                    self._settings, self._open_files, self.registration, self._cores
                )
        return self._scorer

    def __call__(self, jpegs: Sequence[bytes]) -> ScoredFrames:
        return self.load()(jpegs)

    def _read_added(self) -> list[Bank] | None:
        """Gives the added banks, or None if they are unchanged. It reads nothing else."""
        if not self._open_catalog:
            return None
        with self._open_catalog() as catalog:
            keys = catalog.get("meta/added") or b""
            if keys == self._added_keys and self._registration:
                return None
            values = [catalog.get(f"bank/{key}") for key in keys.decode().split()]
        self._added_keys = keys
        return [Bank.FromString(value) for value in values if value]


def _load(
    settings: ModelSettings,
    open_files: Callable[[], FileStore],
    registration: Registration,
    cores: CoreBudget | None = None,
) -> Score:
    from shotsift.models.arithmetic import Arithmetic
    from shotsift.models.classifier import Classifier
    from shotsift.models.pooling import ZeroShotHead
    from shotsift.models.scorer import TorchScorer

    banks = registration.banks
    arithmetic = Arithmetic.choose(settings.device, settings.precision)
    heads: list[Head] = []

    def locate(name: str) -> Path:
        return checked_path(open_files(), name)

    if registration.model:
        model_files = find_model(settings.model_dir, identity=MODEL)
        parts = [read_vectors(bank, locate) for bank in banks if kind_of(bank) != CLASSIFIER]
        concepts = ConceptVectors.joined([ConceptVectors.none(EMBEDDING_WIDTH), *parts])
        axes = patch_axes()["patches"]
        heads.append(ZeroShotHead(model_files, concepts, space()["rivals"], axes, arithmetic))
    for bank in banks:
        if kind_of(bank) == CLASSIFIER:
            path = locate(bank.file) if bank.file else imagenet_weights()
            heads.append(Classifier.load(bank.network, len(bank.concepts), path, arithmetic))
    return TorchScorer(heads, arithmetic, cores or CoreBudget()).score
