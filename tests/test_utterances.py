"""Cutting sound into utterances: with the real detector, and with any probabilities at all."""

import subprocess
import sys
from itertools import pairwise
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from spoken import silence, speak

from shotsift.models.spec import SAMPLE_RATE
from shotsift.models.speech.voice_activity import FRAME_SAMPLES
from shotsift.segmenter import utterances
from shotsift.segmenter.utterances import MAX_UTTERANCE_SECONDS, UtteranceCutter


@pytest.fixture(scope="module")
def sentence():
    return speak("The minister announced a new budget today.")


def cut(pieces, **options):
    """Gives each utterance's span in samples, and checks the cutter's promises on the way."""
    cutter, sound, spans, settled = UtteranceCutter(**options), np.concatenate(pieces), [], 0.0
    for piece in [*pieces, None]:
        for seconds, samples in cutter.finish() if piece is None else cutter.push(piece):
            start = round(seconds * SAMPLE_RATE)
            assert seconds >= settled and start >= (spans[-1][1] if spans else 0)
            assert 0 < len(samples) <= MAX_UTTERANCE_SECONDS * SAMPLE_RATE
            assert np.array_equal(samples, np.nan_to_num(sound[start : start + len(samples)]))
            spans.append((start, start + len(samples)))
        assert cutter.settled_seconds >= settled
        settled = cutter.settled_seconds
    return np.reshape(spans, (-1, 2))


def test_sentences_are_cut_at_their_pauses_however_the_sound_arrives(sentence):
    broken = np.full(100, np.nan, np.float32)
    sound = np.concatenate([broken, silence(1), sentence, silence(2), sentence])
    spans, length = cut([sound]), len(sentence) / SAMPLE_RATE
    wanted = [[0.8, 1.2 + length], [2.8 + length, 3 + 2 * length]]
    np.testing.assert_allclose(spans / SAMPLE_RATE, wanted, atol=0.25)
    places = np.sort(np.random.default_rng(0).integers(0, len(sound), 300))
    assert np.array_equal(cut(np.split(sound, places)), spans)


def test_a_live_utterance_is_given_soon_after_its_pause(sentence):
    cutter = UtteranceCutter(is_live=True)
    assert not cutter.push(sentence)
    assert len(cutter.push(silence(0.7))) == 1


def test_noise_and_tones_are_not_speech():
    seconds = np.arange(3 * SAMPLE_RATE, dtype=np.float32) / SAMPLE_RATE
    noise = np.random.default_rng(0).standard_normal(len(seconds), np.float32) / 10
    assert not len(cut([noise, np.sin(2 * np.pi * 440 * seconds) / 2, silence(1)]))
    assert not UtteranceCutter().finish()


def test_the_cutter_needs_no_torch():
    code = (
        "import sys, numpy; from shotsift.segmenter.utterances import UtteranceCutter as C; "
        "C().push(numpy.zeros(999, 'f')); assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def levels(runs):
    """Gives sound whose level, for so many frames at a time, stands for its chance of speech."""
    return np.concatenate([np.full(n * FRAME_SAMPLES, level, np.float32) for level, n in runs])


by_level = patch.object(utterances, "VoiceActivity", lambda: lambda frames: frames[:, 0])


@by_level
def test_speech_without_a_pause_is_cut_at_its_quietest():
    spans = cut([levels([(1, 500), (0.6, 3), (1, 300)])])
    assert (spans // FRAME_SAMPLES).tolist() == [[0, 501], [501, 803]]


@by_level
def test_a_feed_is_cut_at_shorter_pauses_than_a_file():
    sound = levels([(1, 60), (0, 2)] * 20)
    assert np.diff(cut([sound], is_live=True)).max() < 8 * SAMPLE_RATE
    assert np.diff(cut([sound])).max() > 15 * SAMPLE_RATE


@given(
    runs=st.lists(
        st.tuples(st.sampled_from([0, 0.4, 1]), st.integers(1, 20) | st.integers(300, 700)),
        min_size=1,
        max_size=8,
    ),
    step=st.integers(3000, 200_000),
    is_live=st.booleans(),
)
@by_level
def test_no_lasting_speech_is_lost_and_little_sound_is_held(runs, step, is_live):
    sound = levels(runs)
    spans = cut([sound], is_live=is_live)
    in_pieces = cut(np.split(sound, range(step, len(sound), step)), is_live=is_live)
    assert np.array_equal(in_pieces, spans)
    is_kept = np.zeros(len(sound), bool)
    for start, end in spans:
        is_kept[start:end] = True
    edges = pairwise(FRAME_SAMPLES * np.cumsum([0, *(frames for _, frames in runs)]))
    for (level, frames), (start, end) in zip(runs, edges, strict=True):
        assert is_kept[start:end].all() or level < 1 or frames < 4
    cutter = UtteranceCutter(is_live=is_live)
    cutter.push(sound)
    assert len(sound) / SAMPLE_RATE - cutter.settled_seconds <= MAX_UTTERANCE_SECONDS
