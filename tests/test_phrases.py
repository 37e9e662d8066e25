"""Phrases: their sum of concepts, their score on patch codes, and their confidence."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from peers import from_afar
from scores import engine, scored, scratch_index, seal

from shotsift.client.requests import search_request
from shotsift.concepts.calibration import calibration_of
from shotsift.concepts.defaults import built_in_banks
from shotsift.concepts.phrases import centred, phrase_of
from shotsift.concepts.sums import concept_sum
from shotsift.concepts.vectors import patch_axes, read_vectors, space, unit
from shotsift.config.settings import Settings
from shotsift.core.patch_codes import LAYER_NAME
from shotsift.core.records import bank_key
from shotsift.extractor.coded_frames import kept_codes
from shotsift.indexer.service import Indexer
from shotsift.models.arithmetic import Arithmetic
from shotsift.models.patch_encoder import PatchEncoder
from shotsift.models.spec import FRAME_SHARE, MODEL
from shotsift.query.encoders import PhraseVectors
from shotsift.query.terms import phrase, vector
from shotsift.v1.pipeline_pb2 import Registration
from shotsift.v1.query_pb2 import GetAirtimeRequest

BANKS = {bank.name: bank for bank in built_in_banks()}
PEOPLE, KEY = read_vectors(BANKS["people"]).vectors, bank_key(BANKS["people"])
WANTED = PEOPLE[20] + 0.7 * PEOPLE[150]
QUERY = '"some words that name no concept"'
SHOTS, BAR = 120, 0.1
# These show the thing on two patches, which their frames' embeddings know nothing of.
SHOWING = {f"{'ab'[n % 2]}{n}" for n in range(1, SHOTS + 1, 13)}


def message(number, shown, with_codes=True):
    """`shown` says for each of the shot's frames whether it has the thing."""
    random = np.random.default_rng(number)
    patches = unit(random.standard_normal((len(shown), 196, 768)))
    patches[shown, 50:52] = unit(patches[shown, 50:52] + 0.6 * unit(WANTED))
    frames = unit(random.standard_normal((len(shown), 768)))
    best = np.sort(patches @ PEOPLE.T, axis=1)[:, -2:].mean(axis=1) - BAR
    scores = (best + FRAME_SHARE * frames @ PEOPLE.T).max(axis=0)
    source = "ab"[number % 2]
    found = scored(
        number, (BANKS["people"], scores), source=source, embedding=[*frames * 1e4], channel=source
    )
    if with_codes:
        encode = PatchEncoder(patch_axes()["patches"], Arithmetic("cpu", "fp32"))
        records = encode(torch.tensor(patches), torch.full(patches.shape[:2], BAR)).numpy()
        found.vectors[LAYER_NAME].CopyFrom(kept_codes(records, frames))
    return found


def store(index, messages):
    indexer = Indexer(index, segment_shots=25)
    indexer.register(Registration(model="test-model", embedding_width=768, banks=[BANKS["people"]]))
    for start in range(0, len(messages), 10):
        indexer.store(messages[start : start + 10])


def hits(index, query=QUERY, **options):
    searcher = engine(index, encode=lambda model, text: (WANTED, True))
    return searcher.search(search_request(query, **options)).hits


@pytest.fixture(scope="module")
def index():
    """It has several segments and a tail, and every third shot has no codes."""
    with scratch_index() as index:
        store(index, [message(n, [n % 13 == 1], n % 3 > 0) for n in range(1, SHOTS + 1)])
        yield index


def test_a_phrase_finds_what_only_patches_show_with_codes_or_without(index):
    found = hits(index, limit=SHOTS)
    assert len(found) == SHOTS
    assert {hit.shot_id for hit in found[: len(SHOWING)]} == SHOWING
    matches = {hit.shot_id for hit in hits(index, min_confidence=0.5)}
    assert {shot for shot in SHOWING if int(shot[1:]) % 3} <= matches <= SHOWING
    assert SHOWING.isdisjoint(hit.shot_id for hit in hits(index, f"not {QUERY}", limit=100))


def test_another_replica_scores_a_phrase_alike(index):
    own = engine(index, encode=lambda model, text: (WANTED, True))
    request = search_request(f"{QUERY} or not woman", limit=SHOTS)
    assert from_afar(own).search(request) == own.search(request)


@pytest.mark.parametrize("is_large", [False, True])
@pytest.mark.parametrize("options", [{}, {"channels": "a"}])
def test_candidates_give_the_hits_that_scoring_every_shot_does(
    index, monkeypatch, is_large, options
):
    exact = hits(index, limit=4, **options)
    monkeypatch.setattr(phrase, "USUAL_CANDIDATES", 12)
    monkeypatch.setattr(phrase, "_LOWEST_SHOTS", 2)
    monkeypatch.setattr("shotsift.query.execute.candidates.candidate_count", lambda *_: 12)
    for module in (phrase, vector) if is_large else ():
        monkeypatch.setattr(module, "LEAST_ESTIMATED_SHOTS", 10)
    read, real = [], phrase.PhraseTerm.code_scores
    monkeypatch.setattr(phrase, "sampled_rows", lambda _: {})
    monkeypatch.setattr(
        phrase.PhraseTerm,
        "code_scores",
        lambda self, segment, rows: read.append(segment.count(rows)) or real(self, segment, rows),
    )
    found = hits(index, limit=4, **options)
    assert [hit.shot_id for hit in found] == [hit.shot_id for hit in exact]
    assert [h.confidence for h in found] == pytest.approx([h.confidence for h in exact])
    assert sum(read) <= 26


def test_filters_and_the_limit_move_no_score(index, monkeypatch):
    monkeypatch.setattr(phrase, "USUAL_CANDIDATES", 12)
    every = {hit.shot_id: hit.score for hit in hits(index, limit=SHOTS)}
    for hit in hits(index, limit=3, channels="b"):
        assert hit.score == pytest.approx(every[hit.shot_id])


def test_what_every_frame_shows_beats_a_glimpse():
    with scratch_index() as index:
        frames = [[False] * 3, [False, True, False], [True] * 3]
        store(index, [message(n, shown) for n, shown in enumerate(frames, 1)])
        found = hits(index)
    assert [hit.shot_number for hit in found] == [3, 2, 1]
    assert 0.4 < found[1].score < 0.85


@settings(max_examples=25)
@given(st.dictionaries(st.integers(0, len(PEOPLE) - 1), st.floats(0.3, 1), min_size=1, max_size=3))
def test_a_mix_of_concepts_is_written_as_a_sum_of_them(mix):
    target = sum(weight * PEOPLE[position] for position, weight in mix.items())
    found = concept_sum(target, (KEY,))
    positions, weights = found.by_bank[KEY]
    assert (weights > 0).all() and len(weights) <= 12
    assert np.linalg.norm(weights @ PEOPLE[positions] - target) < 0.1 * np.linalg.norm(target)
    assert found.patch_weight == pytest.approx(weights.sum())


def test_a_longer_vector_needs_a_higher_score():
    lengths = np.linalg.norm(PEOPLE, axis=1)
    plain = [n for n, c in enumerate(BANKS["people"].concepts) if not c.HasField("calibration")]
    midpoints = [calibration_of(BANKS["people"], n).midpoint for n in plain]
    assert np.corrcoef(midpoints, lengths[plain])[0, 1] > 0.999


def test_nonsense_needs_a_higher_score_than_words_do():
    texts = PhraseVectors(Settings())

    def level(text):
        return phrase_of(centred(text, lambda t: texts.encode(MODEL, t)[0])).calibration.midpoint

    words = max(map(level, ["red car", "body of water", "ein roter Bus"]))
    assert min(map(level, ["asdfghjkl", "wqpoeiru", "sdkfj sldkfj"])) > words + 0.03
    assert np.linalg.norm(space()["nonsense"], axis=1) == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize("query", ["{}", "not {}"])
def test_a_shot_of_few_frames_matches_from_a_lower_score(query):
    concept, found = BANKS["people"].concepts[150], calibration_of(BANKS["people"], 150)
    cases = [(frames, lack) for frames in (1, 2, 3, 4, 10) for lack in (-1, 0.5, 2, 4)] * 2
    with scratch_index() as index:
        shots = [
            (np.full(len(PEOPLE), found.midpoint - lack * found.spread), np.ones((frames, 768)))
            for frames, lack in cases
        ]
        store(
            index,
            [
                scored(n, (BANKS["people"], scores), embedding=[*frames])
                for n, (scores, frames) in enumerate(shots, 1)
            ],
        )
        asked = query.format(f'"{concept.name}"')
        every, matches = hits(index, asked, limit=99), hits(index, asked, limit=99, order="newest")
        seconds = engine(index).airtime(GetAirtimeRequest(search=search_request(asked))).rows
    shown = {n for n, (f, lack) in enumerate(cases, 1) if lack < {1: 3, 2: 1, 3: 1}.get(f, 0)}
    expected = shown if query == "{}" else set(range(1, 41)) - shown
    assert {hit.shot_number for hit in every if hit.confidence >= 0.5} == expected
    assert {hit.shot_number for hit in matches} == expected
    assert [row.matched_seconds for row in seconds] == [len(expected)]


def test_frames_that_arrive_after_their_shot_was_sealed_count_too():
    found = calibration_of(BANKS["people"], 150)
    scores = BANKS["people"], np.full(len(PEOPLE), found.midpoint - 2 * found.spread)
    asked = f'"{BANKS["people"].concepts[150].name}"'
    with scratch_index() as index:
        store(index, [scored(1, scores), scored(2, scores)])
        seal(index)
        frames = [np.ones((count, 768)) for count in (1, 4, 1)]
        store(index, [scored(n, scores, embedding=[*some]) for n, some in enumerate(frames, 1)])
        for _ in range(2):
            assert {hit.shot_number for hit in hits(index, asked, min_confidence=0.5)} == {1, 3}
            seal(index)
