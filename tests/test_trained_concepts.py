"""A trained concept takes a name only when asked to, and can be listed and removed."""

import json
from unittest.mock import Mock

import numpy as np
import pytest
import scores
from commands import main
from scores import bank, scored
from texts import service_of, serving

from shotsift.app.storage import open_index
from shotsift.banks import backfill, training
from shotsift.client import Client, to_json
from shotsift.concepts.defaults import default_banks
from shotsift.concepts.namesakes import refuse_taken
from shotsift.config.settings import Settings
from shotsift.core.errors import ExistsError, NotFoundError, RetryError
from shotsift.indexer.service import Indexer
from shotsift.models.spec import MODEL
from shotsift.v1.pipeline_pb2 import Registration


@pytest.fixture
def site(tmp_path, monkeypatch):
    monkeypatch.setattr(scores, "MODEL", MODEL)
    settings, random = Settings(data=tmp_path / "index"), np.random.default_rng(0)
    things = bank("things", "dog", "cat")
    with open_index(settings, create=True) as index:
        indexer = Indexer(index, segment_shots=8)
        indexer.register(Registration(model=MODEL, embedding_width=8, banks=[things]))
        embeddings = random.integers(-99, 99, (20, 1, 8)).tolist()
        indexer.store([scored(n + 1, (things, [n, 0]), embedding=embeddings[n]) for n in range(20)])
        with service_of(settings, index) as api, serving(api) as site, Client(site.grpc) as client:
            site.client, site.hits, site.data = client, client.search("dog").hits, settings.data
            yield site


def test_the_client_trains_lists_and_removes(site):
    client, right = site.client, site.hits[-3:]
    with pytest.raises(ExistsError, match="'dog' already finds a concept of the bank"):
        client.train_concept("Dog", right)
    assert client.trained_concepts() == []
    assert 0 <= client.train_concept("zork", right, site.hits[:2]).accuracy <= 1
    with pytest.raises(ExistsError, match="a trained concept"):
        client.train_concept(" ZORK ", right)
    client.train_concept("dog", right, replace=True)
    dog, zork = client.trained_concepts()
    assert (dog.shots, dog.chosen, dog.replaces.bank, zork.replaces) == (20, True, "things", None)
    assert json.loads(to_json(dog))["replaces"]["concept"] == "dog"
    assert "'dog' is a trained concept" in " ".join(client.search("dogs").notes)

    assert client.delete_concept("DOG").bank == "things"
    assert client.search("dog").hits == site.hits
    assert [found.bank for found in client.concepts("zo", complete=True)] == ["trained"]
    for name in ("dog", "cat", ""):
        with pytest.raises(NotFoundError, match="no trained concept"):
            client.delete_concept(name)
    assert client.delete_concept("zork") is None and client.trained_concepts() == []


def test_a_removal_that_was_cut_short_can_be_finished(site, monkeypatch):
    for name in ("zork", "grue"):
        site.client.train_concept(name, site.hits[:3])
    with monkeypatch.context() as patch, pytest.raises(RetryError):
        patch.setattr(backfill.Backfill, "apply", Mock(side_effect=RetryError("no time")))
        site.client.delete_concept("zork")
    assert len(site.client.trained_concepts()) == 2
    site.client.delete_concept("zork")
    assert [(c.concept, c.shots) for c in site.client.trained_concepts()] == [("grue", 20)]


@pytest.mark.parametrize("is_local", [True, False])
def test_the_commands_refuse_replace_list_and_remove(site, capsys, tmp_path, is_local, monkeypatch):
    def run(*arguments, status=0, is_local=is_local):
        place = ["--data", site.data] if is_local else ["--server", site.grpc]
        assert bool(main([*map(str, (*arguments, *place))])) == status
        return "".join(capsys.readouterr())

    save = ["search", "--save-concept=dog", *(f"--like={hit.shot_id}" for hit in site.hits[:3])]
    assert "--replace" in run(*save, status=1)
    run(*save, "--replace")
    assert "dog (things)" in run("concepts", "--trained")
    assert "now finds dog (things)" in run("concepts", "--remove", "dog")
    assert "no trained concepts" in run("concepts", "--trained")
    assert "give a word" in run("concepts", status=1)

    (tmp_path / "labels").write_text("".join(f"{hit.shot_id},cat,yes\n" for hit in site.hits[:3]))
    monkeypatch.setattr(training, "fit", fit := Mock(wraps=training.fit))
    train = ["train", "--labels", tmp_path / "labels"]
    assert "--replace" in run(*train, status=1, is_local=True) and not fit.called
    run(*train, "--replace", is_local=True)
    assert json.loads(run("concepts", "--trained", "--json"))["concept"] == "cat"


def test_every_spelling_that_finds_a_concept_is_taken():
    random, banks = np.random.default_rng(0), default_banks()
    names = [n for bank in banks.values() for c in bank.concepts for n in (c.name, *c.synonyms)]
    spellings = [str.upper, str.title, lambda name: f" {name.replace(' ', '-')}!"]
    drawn = {spell(str(name)) for name in random.choice(names, 100) for spell in spellings}
    with pytest.raises(ExistsError, match=f"and {len(drawn) + 1 - 5} more; choose"):
        refuse_taken([*drawn, "podiums", "zork"], banks)
    refuse_taken(["studio b", "zork"], banks)
