"""These use the real weights, which are downloaded once."""

import io
from collections import Counter

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from transformers import AutoImageProcessor, AutoModel, AutoTokenizer

from shotsift.app.demo import photograph
from shotsift.concepts import build, defaults
from shotsift.concepts.vocabulary import Vocabulary
from shotsift.concepts.words import fold
from shotsift.core.cores import CoreBudget
from shotsift.core.errors import BadInputError, ShotsiftError
from shotsift.models.checkpoint import MODEL_NAME, find_checkpoint
from shotsift.models.layers import Arithmetic
from shotsift.models.pooling import mean_of_best_four
from shotsift.models.scorer import FrameScorer
from shotsift.models.text_tower import TextTower

EXACT = Arithmetic("cpu", "fp32")
BANKS = {bank.name: bank for bank in defaults.default_banks()}


def jpeg(image):
    image.save(buffer := io.BytesIO(), "JPEG")
    return buffer.getvalue()


@pytest.fixture(scope="module")
def checkpoint():
    return find_checkpoint(identity=defaults.MODEL)


@pytest.fixture(scope="module")
def reference():
    return AutoModel.from_pretrained(MODEL_NAME).requires_grad_(False)


@pytest.fixture(scope="module")
def text_tower(checkpoint):
    return TextTower(checkpoint, EXACT)


@pytest.fixture(scope="module")
def jpegs():
    return [jpeg(photograph(name).resize((224, 224))) for name in ("astronaut", "coffee")]


def make_scorer(checkpoint, arithmetic):
    vectors = [defaults.load_vectors(BANKS[name]) for name in ("objects", "scenes")]
    return FrameScorer(checkpoint, vectors, arithmetic, CoreBudget())


@pytest.fixture(scope="module")
def scorer(checkpoint):
    return make_scorer(checkpoint, EXACT)


def unit(vectors):
    return torch.nn.functional.normalize(vectors, dim=-1)


def test_text_matches_transformers(text_tower, reference):
    texts = ["A Cat on a Sofa", "word " * 100]
    ids = AutoTokenizer.from_pretrained(MODEL_NAME)(
        [text.lower() for text in texts], padding="max_length", max_length=64, truncation=True
    ).input_ids
    expected = unit(reference.text_model(torch.tensor(ids)).pooler_output)
    assert text_tower.embed(texts) == pytest.approx(expected.numpy(), abs=1e-5)
    assert [text_tower.fits(text) for text in texts] == [True, False]


def test_scores_match_the_recipe_written_with_transformers(scorer, reference, jpegs):
    images = [Image.open(io.BytesIO(data)) for data in jpegs]
    output = reference.vision_model(
        **AutoImageProcessor.from_pretrained(MODEL_NAME)(images, return_tensors="pt")
    )
    frames = unit(output.pooler_output)
    # A sequence of one token has all the attention.
    alone = output.last_hidden_state.reshape(-1, 1, 768)
    patches = unit(reference.vision_model.head(alone)).reshape(2, 196, 768)
    objects, scenes = (
        torch.from_numpy(defaults.load_vectors(BANKS[name]).vectors).T
        for name in ("objects", "scenes")
    )
    on_patches = (patches @ objects).topk(4, dim=1).values.mean(dim=1) + 0.3 * frames @ objects

    scores, embeddings = scorer.score(jpegs)
    assert embeddings == pytest.approx(frames.numpy(), abs=1e-4)
    assert scores == pytest.approx(torch.cat([on_patches, frames @ scenes], 1).numpy(), abs=1e-4)


@pytest.mark.parametrize("precision", ["bf16", "int8"])
def test_reduced_precision_stays_close(checkpoint, scorer, jpegs, precision):
    if precision == "int8" and not torch.cpu._is_vnni_supported():
        with pytest.raises(ShotsiftError, match="VNNI"):
            Arithmetic.choose("cpu", precision)
        return
    exact_scores, exact_embeddings = scorer.score(jpegs)
    scores, embeddings = make_scorer(checkpoint, Arithmetic.choose("cpu", precision)).score(jpegs)
    assert (embeddings * exact_embeddings).sum(axis=1).min() > 0.98
    assert np.corrcoef(scores.ravel(), exact_scores.ravel())[0, 1] > 0.98


@pytest.mark.parametrize(
    ("has_bf16", "has_vnni", "precision"),
    [(True, True, "bf16"), (False, True, "int8"), (False, False, "fp32")],
)
def test_precision_follows_the_processor(monkeypatch, has_bf16, has_vnni, precision):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: has_bf16)
    monkeypatch.setattr(torch.cpu, "_is_vnni_supported", lambda: has_vnni)
    assert Arithmetic.choose("cpu").precision == precision


def test_a_frame_of_the_wrong_kind_is_refused(scorer, jpegs):
    for frame in (b"text", jpegs[0][:2000], jpeg(Image.new("RGB", (225, 224)))):
        with pytest.raises(BadInputError, match="a frame is"):
            scorer.score([frame])


def test_other_weights_are_refused(tmp_path):
    for name in ("model.safetensors", "tokenizer.json"):
        (tmp_path / name).write_text("something else")
    with pytest.raises(ShotsiftError, match="cannot be mixed"):
        find_checkpoint(tmp_path, identity=defaults.MODEL)


@given(st.integers(1, 60), st.integers(0, 2**31))
def test_the_tournament_equals_topk(fours, seed):
    random = torch.Generator().manual_seed(seed)
    scores = torch.randint(-20, 20, (2, fours * 4, 30), generator=random).float()
    assert torch.equal(mean_of_best_four(scores), scores.topk(4, dim=1).values.mean(dim=1))


def test_the_shipped_vectors_are_what_the_build_makes(text_tower):
    for bank in BANKS.values():
        made = np.stack([build.embed_name(text_tower, bank.concepts[at].name) for at in (0, -1)])
        shipped = defaults.load_vectors(bank).vectors
        # The centre cancels in a difference, and damping only turns one a little.
        ours, theirs = made[0] - made[1], shipped[0] - shipped[-1]
        cosine = ours @ theirs / np.linalg.norm(ours) / np.linalg.norm(theirs)
        assert cosine > (0.93 if defaults.METHODS[bank.name].on_patches else 0.999)


def test_damping_shrinks_only_what_many_words_share():
    words = np.random.default_rng(0).normal(size=(5000, 100)) * [10, *[1] * 99]
    gains = np.diag(build.damping(words))
    assert gains[0] < 0.35 < 0.9 < gains[1:].min()


def test_the_banks_have_common_words_once():
    names = Counter(
        fold(name) for b in BANKS.values() for c in b.concepts for name in (c.name, *c.synonyms)
    )
    assert len(names) > 4000
    assert [name for name, count in names.items() if count > 1] == []
    words = (
        "people women children walking bicycling bridges daytime outdoors anchor podium protests "
        "maps charts stadium cars flags crowd police soldiers knives couches buses kitchen"
    ).split()
    vocabulary, everywhere = Vocabulary(BANKS), dict.fromkeys(BANKS, 1)
    assert [word for word in words if not vocabulary.find(word, everywhere)] == []
