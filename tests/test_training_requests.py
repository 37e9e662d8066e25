"""What a call that trains a concept does to the server around it."""

import tracemalloc
from unittest.mock import Mock

import numpy as np
import pytest
import scores
from scores import bank, engine, scored

from shotsift.app.querying import make_service
from shotsift.app.storage import open_index
from shotsift.banks import backfill
from shotsift.config.settings import Settings
from shotsift.core.errors import BusyError, OutageError
from shotsift.extractor.service import Extractor
from shotsift.indexer.service import Indexer
from shotsift.models.spec import MODEL
from shotsift.runtime import supervisor
from shotsift.runtime.threads import run_together
from shotsift.v1 import query_pb2 as pb
from shotsift.v1.pipeline_pb2 import Registration

MARKS = [pb.Example(shot=pb.ShotRef(source_id="a", shot_number=n)) for n in range(1, 12)]
TRAIN = pb.TrainConceptRequest(name="x", examples=MARKS)


@pytest.fixture
def query_service(tmp_path, monkeypatch):
    """The shots of the source "old" have no embeddings, so training needs their frames."""
    monkeypatch.setattr(scores, "MODEL", MODEL)
    settings, things, random = Settings(data=tmp_path), bank("t", "a"), np.random.default_rng(0)
    with open_index(settings, create=True) as index:
        indexer = Indexer(index)
        indexer.register(Registration(model=MODEL, embedding_width=8, banks=[things]))
        indexer.store(
            [
                scored(n, (things, [0]), embedding=[random.integers(-99, 99, 8)])
                for n in range(1, 60)
            ]
        )
        indexer.store([scored(n, (things, [0]), source="old") for n in range(1, 4)])
        query_service = make_service(settings, index, engine(index), dict)
        yield query_service
        query_service.close()


def test_other_writes_give_up_while_a_concept_is_trained(query_service, monkeypatch):
    def write_meanwhile(*_):
        with pytest.raises(BusyError, match="being trained"):
            query_service.SaveQuery(saved)
        with pytest.raises(BusyError, match="being trained"):
            query_service.DeleteQuery(pb.DeleteQueryRequest(name="a"))

    saved = pb.SavedQuery(search=pb.SearchRequest(query="a"))
    monkeypatch.setattr("shotsift.api.calls.base._WRITER_WAIT_SECONDS", 0)
    monkeypatch.setattr(backfill.Backfill, "apply", apply := Mock(side_effect=write_meanwhile))
    query_service.TrainConcept(TRAIN)
    assert apply.called and len(query_service.SaveQuery(saved).queries) == 1


def test_shots_that_lack_a_bank_are_held_only_as_numbers(query_service):
    things = bank("t", "a")
    Indexer(query_service.index).store(
        [scored(n, (things, [0]), source="old") for n in range(4, 3001)]
    )
    snapshot = query_service.index.snapshot()
    assert backfill._lacking(snapshot, "new")["old"].tolist() == [*range(1, 3001)]
    tracemalloc.start()
    backfill._lacking(snapshot, "new")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 40 * 3000


@pytest.mark.parametrize("failing", [(backfill.KeptFrames, "get"), (Extractor, "extract")])
def test_a_failed_training_reaches_only_its_caller(query_service, monkeypatch, failing):
    monkeypatch.setattr(supervisor, "fail", fail := Mock())
    monkeypatch.setattr(backfill.KeptFrames, "get", lambda *_: [b"a frame"])
    monkeypatch.setattr(*failing, down := Mock(side_effect=OutageError("bucket", "it is down")))
    with pytest.raises(OutageError):
        query_service.TrainConcept(TRAIN)
    fail.assert_not_called()
    with pytest.raises(OutageError):
        run_together({"a service": down}, lambda: None)
    fail.assert_called_once()
