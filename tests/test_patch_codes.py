"""Patch codes: what they keep of the patches, and how they are stored and read."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scores import bank, registration, scored, scratch_index, seal

from shotsift.concepts.defaults import built_in_banks
from shotsift.concepts.vectors import patch_axes, read_vectors
from shotsift.core import patch_codes as layout
from shotsift.core.errors import BadInputError
from shotsift.extractor.coded_frames import kept_codes
from shotsift.index import patch_kernel
from shotsift.index.layers import EVERY
from shotsift.index.patches import PatchQueries
from shotsift.indexer.service import Indexer
from shotsift.media.demo_video import photograph
from shotsift.models.arithmetic import Arithmetic
from shotsift.models.image_tower import ImageTower
from shotsift.models.model_files import find_model
from shotsift.models.patch_encoder import PatchEncoder
from shotsift.v1.pipeline_pb2 import Vectors

EXACT = Arithmetic("cpu", "fp32")
OBJECTS = read_vectors(built_in_banks()[0]).vectors[::10]
THINGS = bank("things", "dog")


def encode(patches, bars):
    return PatchEncoder(patch_axes()["patches"], EXACT)(patches, bars).numpy()


def queries(vectors=OBJECTS):
    return PatchQueries(vectors, patch_axes()["queries"])


def store(index, shots):
    """Each shot is a list of its frames' records, or None."""
    messages = [scored(number, (THINGS, [0])) for number in range(1, len(shots) + 1)]
    for message, frames in zip(messages, shots, strict=True):
        if frames is not None:
            message.vectors[layout.LAYER_NAME].frames.extend(frames)
    Indexer(index).register(registration(THINGS))
    Indexer(index).store(messages)


@pytest.fixture(scope="module")
def real():
    """A photograph's patches, some bars, and its record."""
    picture = torch.tensor(np.array(photograph("astronaut").resize((224, 224))))
    with torch.inference_mode():
        patches = ImageTower(find_model(), EXACT).embed(picture.permute(2, 0, 1)[None])[1]
    bars = torch.linspace(0.05, 0.15, 196)[None]
    return patches[0].numpy(), bars[0].numpy(), encode(patches, bars)[0].tobytes()


@pytest.mark.parametrize(("size", "least"), [(layout.COARSE_BYTES, 0.9), (layout.FINE_BYTES, 0.95)])
def test_codes_keep_how_concepts_score_on_each_patch(real, size, least):
    patches, bars, record = real
    with scratch_index() as index:
        store(index, [[b"", record[:size]]])
        (segment,) = index.snapshot().segments
        found = queries().patch_scores(segment, 0, 1)
        pooled = queries().frame_scores(segment, EVERY)[:, 0]
    exact = OBJECTS @ patches.T
    assert np.corrcoef((found + bars).ravel(), exact.ravel())[0, 1] > least
    assert (found + bars - exact).mean() == pytest.approx(0, abs=0.001)
    assert pooled[:, 1] == pytest.approx(np.sort(found)[:, -2:].mean(axis=1), abs=1e-6)
    assert np.isnan(np.delete(pooled, 1, axis=1)).all()


def test_a_flat_frame_scores_as_its_one_patch(real):
    patch = real[0][:1]
    record = encode(torch.tensor(patch).expand(1, 196, -1), torch.zeros(1, 196))[0].tobytes()
    with scratch_index() as index:
        store(index, [[record]])
        found = queries().frame_scores(index.snapshot().segments[0], EVERY)[:, 0, 0]
    assert found == pytest.approx(OBJECTS @ patch[0], abs=0.002)


def test_sealing_changes_no_score_and_a_shot_without_codes_has_none(real):
    coarse, fine = real[2][: layout.COARSE_BYTES], real[2]
    with scratch_index() as index:
        store(index, [[fine], None, [coarse, b"", coarse], [b""]])
        before = queries().frame_scores(index.snapshot().segments[0], EVERY)
        seal(index)
        after = queries().frame_scores(index.snapshot().segments[0], np.array([2, 1, 0]))
    np.testing.assert_array_equal(after, before[:, [2, 1, 0]])
    assert np.argwhere(~np.isnan(before[0])).tolist() == [[0, 0], [2, 0], [2, 2]]


@pytest.mark.parametrize("frames", [[b"short"], [b""] * 11])
def test_codes_of_the_wrong_length_are_refused(frames):
    with scratch_index() as index, pytest.raises(BadInputError, match="patch codes"):
        store(index, [frames])


@given(st.binary(max_size=12), st.integers(0, layout.COARSE_BYTES + 2))
def test_the_loop_scores_no_record_that_is_cut_short(start, length):
    whole = Vectors(frames=[bytes(layout.COARSE_BYTES)]).SerializeToString()
    content = np.frombuffer((start + whole)[:length], np.uint8)
    out, ready = np.full((1, 1, 10), np.nan, np.float32), queries(OBJECTS[:1])
    spans = np.array([0]), np.array([10**9])
    patch_kernel.score_frames(content, *spans, ready._vectors, ready._bits, ready._steps, out)
    assert np.isnan(out).all()


def test_a_shot_keeps_the_codes_of_frames_that_differ():
    records = np.arange(7, dtype=np.uint8).repeat(layout.FINE_BYTES).reshape(7, -1)
    looks = np.eye(3, dtype=np.float32)[[0, 0, 0, 0, 1, 2, 2]]
    kept = kept_codes(records, looks).frames
    assert [(f[0], len(f)) for f in kept if f] == [(n, layout.COARSE_BYTES) for n in (0, 4, 5)]
    assert len(kept) == 7
    assert [*map(len, kept_codes(records[:1], looks[:1]).frames)] == [layout.FINE_BYTES]
