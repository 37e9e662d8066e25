"""Which concept a keyword takes."""

import gzip
import random

import numpy as np
import pytest
from gensim.models import KeyedVectors
from scores import bank, engine, registration, scored, scratch_index

from shotsift.client import Results
from shotsift.client.requests import search_request
from shotsift.concepts import word2vec
from shotsift.concepts.idf import IdfTable, compute_table, count_words, table_text
from shotsift.concepts.methods import ACTIONS, OBJECTS
from shotsift.concepts.word2vec import Word2Vec
from shotsift.core.errors import BadInputError, ShotsiftError
from shotsift.indexer.service import Indexer
from shotsift.v1.query_pb2 import FindConceptsRequest

THINGS = bank("things", "car, automobile", "dog", "fire truck", "building", method=OBJECTS.name)
DOINGS = bank("doings", "riding a horse", "running", method=ACTIONS.name)
NETWORK = bank("network", "dog", "tabby", method="classifier")
NETWORK.network.library = "timm"
WORDS = {
    "car": [1, 0, 0, 0],
    "Sedan": [0.9, 0.1, 0, 0],
    "dog": [0, 1, 0, 0],
    "wolf": [0, 0.4, 0, 0.9],
    "fire": [0, 0, 1, 0],
    "truck": [0.3, 0, 1, 0],
    "pumper": [0.1, 0, 1, 0],
}


def write_words(path, words=WORDS, **options):
    vectors = KeyedVectors(len(next(iter(words.values()))))
    vectors.add_vectors(list(words), np.array(list(words.values()), np.float32))
    vectors.save_word2vec_format(str(path), **options)
    return path


@pytest.fixture
def service(tmp_path):
    with scratch_index() as index:
        indexer, banks = Indexer(index), (THINGS, DOINGS, NETWORK)
        indexer.register(registration(*banks))
        indexer.store(
            [
                scored(n, *((b, [n] * len(b.concepts)) for b in banks), embedding=[[n, 1, 0]])
                for n in (1, 2)
            ]
        )
        yield engine(index, words=Word2Vec(write_words(tmp_path / "words")))


def ask(service, query, **options):
    return Results.from_response(service.search(search_request(query, **options)))


@pytest.mark.parametrize(
    ("keyword", "concept", "bank_name", "route"),
    [
        ("CAR", "car", "things", "name"),
        ("automobile", "car", "things", "synonym"),
        ("automobiles", "car", "things", "inflection"),
        ("runs", "running", "doings", "inflection"),
        ("rides the horse", "riding a horse", "doings", "inflection"),
        ("dog", "dog", "things", "name"),
        ("sedans", "car", "things", "similar"),
        ("pumper", "fire truck", "things", "similar"),
        ("wolf", "wolf", None, "phrase"),
        ("build", "build", None, "phrase"),
    ],
)
def test_a_keyword_takes_the_first_route_that_leads_somewhere(
    service, keyword, concept, bank_name, route
):
    results = ask(service, keyword)
    (term,) = results.hits[0].terms
    assert (term.concept, term.bank, term.route) == (concept, bank_name, route)
    assert any(keyword in note for note in results.notes) == (route in ("similar", "phrase"))


def test_the_threshold_and_the_banks_are_the_callers_to_choose(service):
    assert ask(service, "wolf", min_similarity=0.3).hits[0].terms[0].concept == "dog"
    assert ask(service, "dog", banks="classifiers").hits[0].terms[0].bank == "network"
    with pytest.raises(BadInputError, match="no bank 'netwrk'; there are doings, network, things"):
        ask(service, "dog", banks="netwrk")


def test_a_dropped_keyword_is_named_and_leaves_the_rest(service):
    results = ask(service, "car and (wolf or dog) and not zebra", drop_unmatched=True)
    assert [term.keyword for term in results.hits[0].terms] == ["car", "dog"]
    assert results.dropped == ["wolf", "zebra"]
    nothing = ask(service, "zebra", drop_unmatched=True)
    assert not nothing.hits and "dropped" in nothing.notes[0]


def test_english_is_explained_and_its_score_is_the_formula_over_its_terms(service):
    results = ask(service, "a dog behind a car without a building")
    assert results.notes == ['read as "a dog behind a car" and not building']
    for hit in results.hits:
        phrase, building = hit.terms
        assert (phrase.route, building.route) == ("phrase", "name")
        expected = phrase.score**phrase.weight * (1 - building.score) ** building.weight
        assert hit.score == pytest.approx(expected)
    assert [term.route for term in ask(service, "a dog and a car").hits[0].terms] == ["name"] * 2


def test_no_concept_stands_in_for_several_words_or_for_its_opposite(service):
    def concepts(query, **options):
        return [
            term.concept for hit in ask(service, query, **options).hits[:1] for term in hit.terms
        ]

    assert concepts('"sedan car"') == ["sedan car"]
    assert concepts('"sedan car"', drop_unmatched=True) == ["car"]
    assert ask(service, '"no car"', drop_unmatched=True, min_similarity=-1).dropped == ["no car"]


@pytest.mark.parametrize("drop_unmatched", [False, True])
def test_the_interpretation_gives_the_same_terms_and_ranking(service, drop_unmatched):
    words = 'a dog car sedan wolf fire truck running behind and or without no , then -dog "sedan"'
    chance, compared = random.Random(4), 0
    for _ in range(150):
        query = " ".join(chance.choices(words.split(), k=chance.randint(1, 7)))
        try:
            first = ask(service, query, drop_unmatched=drop_unmatched)
        except BadInputError:
            continue
        again = ask(service, first.interpretation, drop_unmatched=drop_unmatched)
        assert (again.interpretation, again.hits) == (first.interpretation, first.hits), query
        compared += bool(first.hits)
    assert compared > 75


@pytest.mark.parametrize(
    ("query", "note"),
    [
        ("Tiger Woods", 'said:"Tiger Woods"'),
        ('"Donald Tusk" and car', "faces are not identified"),
        ("a car followed by a dog", 'write "A" then "B"'),
        ("dog - car", "write not X"),
        ("no parking sign", "'no' was read as part of the phrase"),
        ("a dog on CNN", "--channel"),
        ("a 2024 car crash", "--since"),
        ("someone talking about tax", 'said:"words"'),
    ],
)
def test_a_note_says_what_else_a_request_may_have_meant(service, query, note):
    assert sum(note in some for some in ask(service, query).notes) == 1


def test_a_name_in_what_is_said_needs_no_note(service):
    assert not any("faces" in note for note in ask(service, 'said:"Tiger Woods"').notes)


def test_the_banks_show_what_they_have_for_a_word(service):
    def found(word, **options):
        concepts = service.find_concepts(FindConceptsRequest(word=word, **options)).concepts
        return [(concept.name, concept.bank, concept.chosen) for concept in concepts]

    assert found("dog") == [("dog", "things", True), ("dog", "network", False)]
    assert found("sedan")[0] == ("car", "things", True)
    assert found("tru", complete=True) == [("fire truck", "things", False)]


@pytest.mark.parametrize("name", ["text", "binary", "headless", "binary.gz", "cached"])
def test_word_vectors_in_every_form(tmp_path, monkeypatch, name):
    options = {"binary": "binary" in name, "write_header": name != "headless"}
    path = write_words(tmp_path / name, **options)
    if name == "cached":
        monkeypatch.setattr(word2vec, "_CACHE_FROM_BYTES", 0)
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
        Word2Vec(path).vector("dog")
        monkeypatch.delattr(word2vec, "_parse")
    assert Word2Vec(path).vector("Dogs").tolist() == [0, 1, 0, 0]


def test_a_file_that_holds_no_vectors_is_named(tmp_path):
    (tmp_path / "words").write_text("these are not\nvectors at all\n")
    with pytest.raises(ShotsiftError, match="words: not word vectors"):
        Word2Vec(tmp_path / "words").vector("dog")


@pytest.mark.parametrize(
    "content",
    [
        "A dog.\r\n\r\nTwo dogs\r\n" + "a cat\n" * 18,
        '{"annotations": [{"caption": "A dog."}, {"caption": "Two\\ndogs"}'
        + ', {"caption": "a cat"}' * 18
        + "]}",
        "<S> 20\ndog 1\ndogs 1\ntwo 1\ncat 18\n. 1\n",
    ],
)
def test_weights_from_captions(tmp_path, content):
    (tmp_path / "captions.gz").write_bytes(gzip.compress(content.encode("utf-8-sig")))
    table = compute_table(*count_words(tmp_path / "captions.gz"))
    (tmp_path / "table").write_text(table_text(table))
    weight = IdfTable(tmp_path / "table").weight
    assert [weight("Dogs"), weight("cat"), weight("zebra")] == [2.3, 1, 3]


def test_a_bank_that_is_a_little_ahead_does_not_take_a_keyword_over():
    with scratch_index() as index:
        indexer = Indexer(index)
        indexer.register(registration(THINGS, NETWORK))
        indexer.store([scored(n, (THINGS, [n] * 4), (NETWORK, [n] * 2)) for n in range(1, 21)])
        for last, bank_name in [(21, "things"), (30, "network")]:
            indexer.store([scored(n, (NETWORK, [n] * 2)) for n in range(21, last + 1)])
            assert ask(engine(index), "dog").hits[0].terms[0].bank == bank_name
