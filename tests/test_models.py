"""These use the real weights, which are downloaded once."""

import copy
import io
from collections import Counter
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from transformers import AutoImageProcessor, AutoModel, AutoTokenizer

from shotsift.app import stages
from shotsift.concepts import defaults
from shotsift.concepts.vectors import (
    bank_arrays,
    patch_axes,
    read_name_vectors,
    read_vectors,
    space,
)
from shotsift.concepts.vocabulary import NameTable, Vocabulary
from shotsift.concepts.words import bare
from shotsift.core import compiling
from shotsift.core.cores import CoreBudget
from shotsift.core.errors import BadInputError, ShotsiftError
from shotsift.core.records import ConceptVectors
from shotsift.media.demo_video import photograph
from shotsift.models import cpu_paths, int8
from shotsift.models.arithmetic import Arithmetic
from shotsift.models.graphs import padded_size
from shotsift.models.jpeg import is_plain
from shotsift.models.model_files import ModelFiles, find_model
from shotsift.models.pooling import ZeroShotHead, mean_of_best_two
from shotsift.models.scorer import TorchScorer
from shotsift.models.spec import MODEL, MODEL_NAME
from shotsift.models.text_tower import TextTower
from shotsift.segmenter.messages import frame_jpeg
from shotsift.v1.records_pb2 import Bank

EXACT, INT8 = Arithmetic("cpu", "fp32"), Arithmetic("cpu", "int8")
BANKS = {bank.name: bank for bank in defaults.built_in_banks() if not bank.separate}
AXES = patch_axes()["patches"]


def jpeg(image, **options):
    image.save(buffer := io.BytesIO(), "JPEG", **options)
    return buffer.getvalue()


@pytest.fixture(scope="module")
def model_files():
    return find_model(identity=MODEL)


@pytest.fixture(scope="module")
def reference():
    return AutoModel.from_pretrained(MODEL_NAME).requires_grad_(False)


@pytest.fixture(scope="module")
def text_tower(model_files):
    return TextTower(model_files, EXACT)


@pytest.fixture(scope="module")
def jpegs():
    return [jpeg(photograph(name).resize((224, 224))) for name in ("astronaut", "coffee")]


def make_scorer(model_files, arithmetic):
    concepts = ConceptVectors.joined([read_vectors(BANKS[name]) for name in ("scenes", "objects")])
    head = ZeroShotHead(model_files, concepts, space()["rivals"], AXES, arithmetic)
    return TorchScorer([head], arithmetic, CoreBudget())


@pytest.fixture(scope="module")
def scorer(model_files):
    return make_scorer(model_files, EXACT)


def unit(vectors):
    return torch.nn.functional.normalize(vectors, dim=-1)


def test_text_matches_transformers(text_tower, reference):
    texts = ["A Cat on a Sofa", "Zoë in 東京,  2°C 😀", "a " * 62 + "b", "a " * 63 + "b"]
    ids = AutoTokenizer.from_pretrained(MODEL_NAME)(
        [text.lower() for text in texts], padding="max_length", max_length=64, truncation=True
    ).input_ids
    expected = unit(reference.text_model(torch.tensor(ids)).pooler_output)
    assert text_tower.embed(texts) == pytest.approx(expected.numpy(), abs=1e-5)
    assert [text_tower.fits(text) for text in texts] == [True, True, True, False]


def test_scores_match_the_recipe_written_with_transformers(scorer, reference, jpegs):
    images = [Image.open(io.BytesIO(data)) for data in jpegs]
    output = reference.vision_model(
        **AutoImageProcessor.from_pretrained(MODEL_NAME)(images, return_tensors="pt"),
        output_hidden_states=True,
    )
    frames = unit(output.pooler_output)
    head, blocks = copy.deepcopy(reference.vision_model.head), output.hidden_states
    for parameter in (head.attention.in_proj_weight, head.attention.in_proj_bias):
        parameter.data[-768:] *= 0.6
    # A sequence of one token has all the attention.
    alone = reference.vision_model.post_layernorm(blocks[-1] + blocks[-2]).reshape(-1, 1, 768)
    patches = unit(head(alone)).reshape(2, 196, 768)
    objects, scenes = (
        torch.from_numpy(read_vectors(BANKS[name]).vectors).T for name in ("objects", "scenes")
    )
    bar = (60 * patches @ torch.tensor(space()["rivals"]).T).logsumexp(-1, keepdim=True) / 60
    best = (patches @ objects - bar).topk(2, dim=1).values
    on_patches = best.mean(dim=1) + 0.3 * frames @ objects

    scores, embeddings, _ = scorer.score(jpegs)
    assert embeddings == pytest.approx(frames.numpy(), abs=1e-4)
    assert scores == pytest.approx(torch.cat([frames @ scenes, on_patches], 1).numpy(), abs=1e-4)


@pytest.mark.parametrize("precision", ["bf16", "int8"])
def test_reduced_precision_stays_close(model_files, scorer, jpegs, precision):
    exact_scores, exact_embeddings, _ = scorer.score(jpegs)
    scores, embeddings, _ = make_scorer(model_files, Arithmetic.choose("cpu", precision)).score(
        jpegs
    )
    assert (embeddings * exact_embeddings).sum(axis=1).min() > 0.998
    assert np.corrcoef(scores.ravel(), exact_scores.ravel())[0, 1] > 0.998


def test_int8_needs_no_bf16_and_bears_flat_frames(monkeypatch, model_files, scorer, jpegs):
    monkeypatch.setattr(cpu_paths, "has_quick_bf16", lambda: False)
    frames = [
        jpegs[0],
        jpeg(Image.new("RGB", (224, 224))),
        jpeg(Image.new("RGB", (224, 224), "white")),
    ]
    embeddings = make_scorer(model_files, INT8).score(frames)[1]
    assert (embeddings * scorer.score(frames)[1]).sum(axis=1).min() > 0.998


def test_text_in_int8_stays_close(model_files, text_tower):
    texts = ["dog", "a man rides a horse along the beach at sunset"]
    vectors = TextTower(model_files, INT8).embed(texts)
    assert (vectors * text_tower.embed(texts)).sum(axis=1).min() > 0.9997


@pytest.mark.parametrize(("width", "scale", "shift"), [(64, 1, 0), (196, 30, 0), (196, 3, -200)])
def test_the_compiled_softmax_equals_torchs(width, scale, shift):
    torch.manual_seed(0)
    logits = (torch.randn(3, 9, width) * scale + shift).bfloat16()
    exact = logits.float().softmax(-1)
    assert torch.allclose(int8.softmax(logits).float(), exact, rtol=0.01, atol=1e-6)


def test_kernels_run_with_nowhere_to_cache_them(monkeypatch):
    monkeypatch.setattr("numba.core.caching.CacheImpl._locator_classes", [])
    assert compiling.compiled(lambda x: x + 1)(1) == 2


def test_concepts_need_not_be_on_patches(model_files, jpegs):
    head = ZeroShotHead(model_files, ConceptVectors.none(768), space()["rivals"], AXES, EXACT)
    scores, embeddings, _ = TorchScorer([head], EXACT, CoreBudget()).score(jpegs[:1])
    assert (scores.shape, embeddings.shape) == ((1, 0), (1, 768))


def test_only_plain_frames_go_to_the_gpus_decoder():
    image = photograph("coffee").resize((224, 224))
    plain = frame_jpeg(np.asarray(image))
    assert is_plain(plain)
    odd = [jpeg(image, keep_rgb=True), jpeg(image, progressive=True), jpeg(image.convert("L"))]
    odd += [jpeg(image.resize((225, 224))), plain[:2000], b""]
    assert not any(map(is_plain, odd))


def test_graphs_come_in_few_sizes():
    sizes = [padded_size(count) for count in range(1, 65)]
    assert all(0 <= size - count < 16 for count, size in enumerate(sizes, 1))
    assert len(set(sizes)) == 8


def test_a_gpu_batch_that_does_not_fit_is_halved(monkeypatch):
    for name in ("Stream", "current_stream", "synchronize", "empty_cache"):
        monkeypatch.setattr(torch.cuda, name, Mock())
    monkeypatch.setattr(torch, "empty", lambda shape, **_: torch.zeros(shape))
    monkeypatch.setattr(
        "shotsift.models.scorer.decode_on_gpu", lambda jpegs, _: torch.tensor([*map(list, jpegs)])
    )

    def head(pictures):
        if len(pictures) > room:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return pictures, -pictures, pictures

    scorer, room = TorchScorer([head], Arithmetic("cuda", "fp16"), CoreBudget()), 20
    scores, embeddings, _ = scorer.score([bytes([number]) for number in range(200)])
    assert scores[:, 0].tolist() == (-embeddings[:, 0]).tolist() == list(range(200))
    room = 0
    with pytest.raises(ShotsiftError, match="no room"):
        scorer.score([b"0"])


@pytest.mark.parametrize(("has_gpu", "shots"), [(False, 8), (True, 256)])
def test_a_gpu_takes_many_shots_at_once(monkeypatch, has_gpu, shots):
    monkeypatch.setattr(stages, "uses_gpu", lambda _: has_gpu)
    assert stages.extractor_stage(Mock(), Mock(), 2, Mock()).batch_size == shots


def test_a_frame_of_the_wrong_kind_is_refused(scorer, jpegs):
    for frame in (b"text", jpegs[0][:2000], jpeg(Image.new("RGB", (225, 224)))):
        with pytest.raises(BadInputError, match="a frame is"):
            scorer.score([frame])


@pytest.mark.parametrize("content", [b"", b'{"version": "1.0"}'])
def test_another_kind_of_tokenizer_is_refused(tmp_path, model_files, content):
    (path := tmp_path / "tokenizer.model").write_bytes(content)
    with pytest.raises(ShotsiftError, match="not a SentencePiece model"):
        TextTower(ModelFiles(model_files.weights, path), EXACT)


def test_other_weights_are_refused(tmp_path):
    for name in ("model.safetensors", "tokenizer.model"):
        (tmp_path / name).write_text("something else")
    with pytest.raises(ShotsiftError, match="cannot be mixed"):
        find_model(tmp_path, identity=MODEL)


@given(st.integers(1, 60), st.integers(0, 2**31))
def test_the_tournament_equals_topk(pairs, seed):
    random = torch.Generator().manual_seed(seed)
    scores = torch.randint(-20, 20, (2, pairs * 2, 30), generator=random).float()
    assert torch.equal(mean_of_best_two(scores), scores.topk(2, dim=1).values.mean(dim=1))


def test_the_shipped_vectors_are_what_the_build_makes(text_tower):
    for bank in defaults.built_in_banks():
        ends = Bank()
        ends.CopyFrom(bank)
        del ends.concepts[1:-1]
        made = bank_arrays(ends, text_tower.embed)
        shipped = {"names": read_name_vectors(bank, None)}
        if "vectors" in made:
            shipped["vectors"] = read_vectors(bank).vectors
        for name, array in made.items():
            ours, theirs = (unit(torch.tensor(a).float()) for a in (array, shipped[name][[0, -1]]))
            assert (ours * theirs).sum(dim=1).min() > 0.995


def test_the_banks_have_common_words_once():
    names = Counter(
        bare(name) for b in BANKS.values() for c in b.concepts for name in (c.name, *c.synonyms)
    )
    assert len(names) > 4000
    assert [name for name, count in names.items() if count > 1] == []
    words = (
        "people women children walking bicycling bridges daytime outdoors anchor podium protests "
        "maps charts stadium cars flags crowd police soldiers knives couches buses kitchen"
    ).split()
    words += [name for meanings in defaults.senses().values() for name in meanings]
    vocabulary = Vocabulary(NameTable(BANKS), dict.fromkeys(BANKS, 1), 1)
    assert [word for word in words if not vocabulary.find(word)] == []
