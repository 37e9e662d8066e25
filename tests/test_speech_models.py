"""Parakeet and Whisper, with their real weights, on generated speech."""

import json

import numpy as np
import pytest
import torch
from fake_gpu import GPU, fake_gpu
from spoken import TINY_WHISPER, silence, speak
from tokenizers import Tokenizer

from shotsift.core.errors import BadInputError, RetryError, ShotsiftError
from shotsift.models.arithmetic import Arithmetic
from shotsift.models.model_files import find_speech_model
from shotsift.models.spec import SAMPLE_RATE
from shotsift.models.speech import facts
from shotsift.models.speech.parakeet import Parakeet
from shotsift.models.speech.transcriber import Transcriber
from shotsift.models.speech.transducer import BLANK, Transducer
from shotsift.models.speech.whisper import Whisper

BUDGET, RAIN = "The minister announced a new budget today.", "Heavy rain is coming."
EXACT = Arithmetic("cpu", "fp32")


def transcriber_of(speech_dir=None, whisper_dir=None):
    return Transcriber(
        device="cpu", precision="auto", threads=0, speech_dir=speech_dir, whisper_dir=whisper_dir
    )


@pytest.fixture(scope="module")
def transcriber():
    return transcriber_of(whisper_dir=find_speech_model(TINY_WHISPER))


@pytest.fixture(scope="module")
def budget():
    return np.concatenate([silence(0.25), speak(BUDGET), silence(0.25)])


@pytest.fixture(scope="module")
def rain():
    return speak(RAIN)


def said(words):
    return " ".join(word.text for word in words).lower().rstrip(".") + "."


def chord(seconds):
    times = np.arange(round(seconds * SAMPLE_RATE), dtype=np.float32) / SAMPLE_RATE
    return sum(np.sin(2 * np.pi * hertz * times) for hertz in (220, 277, 330, 440)) / 20


@pytest.mark.parametrize("language", ["en", "any"])
def test_words_come_with_their_times_and_music_gives_none(transcriber, budget, rain, language):
    sounds = [budget + chord(len(budget) / SAMPLE_RATE), chord(1), silence(0), rain]
    first, music, nothing, last = transcriber(sounds, language)
    assert (said(first), said(last)) == (BUDGET.lower(), RAIN.lower())
    assert not music and nothing == []
    times = [seconds for word in first for seconds in word[1:]]
    assert times == sorted(times) and times[-1] <= len(budget) / SAMPLE_RATE
    assert first[2][1:] == pytest.approx((0.85, 1.3), abs=0.2)


def test_speech_in_no_language_that_parakeet_knows_is_not_transcribed(transcriber, budget):
    assert transcriber([budget[::-1]], "") == [None]


def test_a_sentence_that_parakeet_skips_is_heard_again(transcriber, budget, rain, monkeypatch):
    hear, first_calls = Parakeet.tokens, iter([True])

    def skipping(self, sounds):
        found = hear(self, sounds)
        return [[t for t in found[0] if t.frame > 20]] if next(first_calls, False) else found

    monkeypatch.setattr(Parakeet, "tokens", skipping)
    [words] = transcriber([np.concatenate([rain, silence(0.4), budget])], "")
    assert [word.text.strip(".") for word in words] == f"{RAIN} {BUDGET}".replace(".", "").split()


@torch.inference_mode()
def test_parakeet_in_a_batch_equals_transformers_on_each_sound(rain):
    from transformers import ParakeetFeatureExtractor, ParakeetForTDT

    name, revision = facts.PARAKEET[:2]
    reference = ParakeetForTDT.from_pretrained(name, revision=revision)
    parakeet, sounds = Parakeet(find_speech_model(facts.PARAKEET), EXACT), [rain[:9001], rain]
    frames, lengths = parakeet.encoder.packed(sounds)
    _, tokens = parakeet.decoder(frames, lengths)
    as_on_a_gpu, same_lengths = parakeet.encoder.padded(sounds)
    assert same_lengths.equal(lengths)
    with fake_gpu():
        decoder = Transducer(find_speech_model(facts.PARAKEET) / "model.safetensors", GPU)
        assert [token[:3] for token in decoder(frames, lengths)[1]] == [t[:3] for t in tokens]
    for number, (sound, length) in enumerate(zip(sounds, lengths, strict=True)):
        inputs = ParakeetFeatureExtractor(128)(
            sound, sampling_rate=SAMPLE_RATE, return_tensors="pt"
        )
        wanted = reference.encoder(**inputs).last_hidden_state[0, :length]
        for found in (frames, as_on_a_gpu):
            torch.testing.assert_close(found[number, :length], wanted, atol=1e-3, rtol=0)
    steps = reference.generate(**inputs, max_new_tokens=99, return_dict_in_generate=True)
    numbers, skips = steps.sequences[0].tolist(), steps.durations[0].tolist()
    wanted = [(n, sum(skips[:at])) for at, n in enumerate(numbers) if n != BLANK]
    assert wanted and [token[:2] for token in tokens] == wanted


@torch.inference_mode()
def test_whisper_equals_transformers(rain):
    from transformers import WhisperFeatureExtractor, WhisperForConditionalGeneration

    folder = find_speech_model(TINY_WHISPER)
    whisper, tokens = Whisper(folder, EXACT), [50258, 50259, 50359, 50363, 26473]
    padded = np.pad(rain, (0, facts.MAX_SOUND_SECONDS * SAMPLE_RATE - len(rain)))
    frames = whisper.encoder(torch.from_numpy(padded))
    step = whisper.decoder.start([frames, frames[:99]])
    found, beside = torch.stack([step([token, token])[0] for token in tokens], 1)
    step = whisper.decoder.start([frames[:99]])
    alone = torch.cat([step([token])[0] for token in tokens])
    torch.testing.assert_close(beside, alone, atol=1e-3, rtol=0)
    inputs = WhisperFeatureExtractor()(rain, sampling_rate=SAMPLE_RATE, return_tensors="pt")
    reference = WhisperForConditionalGeneration.from_pretrained(folder)
    wanted = reference(**inputs, decoder_input_ids=torch.tensor([tokens])).logits[0]
    # The project's layers have GELU in its tanh form.
    assert (found - wanted).std() < 0.02 * wanted.std()
    marks = json.loads((folder / "generation_config.json").read_text())["lang_to_id"]
    assert {mark.strip("<|>") for mark in marks} == facts.WHISPER_LANGUAGES


@torch.inference_mode()
def test_whisper_gives_the_same_from_graphs_over_a_padded_batch(rain):
    def logits(arithmetic):
        whisper = Whisper(find_speech_model(TINY_WHISPER), arithmetic)
        frames = [whisper.encoder(part) for part in torch.from_numpy(rain[:9600]).chunk(2)]
        step = whisper.decoder.start([*frames, frames[0][:3]])
        return torch.stack([step([token] * 3)[0] for token in (50258, 50259)])

    with fake_gpu():
        found = logits(GPU)
    torch.testing.assert_close(found, logits(EXACT), atol=1e-3, rtol=0)


def test_whisper_keeps_characters_whole_and_stops_in_a_loop(rain):
    folder = find_speech_model(TINY_WHISPER)
    whisper, tokenizer = Whisper(folder, EXACT), Tokenizer.from_file(str(folder / "tokenizer.json"))
    for text, is_unspaced in ((" सरकार ने बजट पेश किया।", False), ("鱻政府宣布了预算。", True)):
        tokens = tokenizer.encode(text, add_special_tokens=False).ids
        words = whisper.words(tokens, list(range(len(tokens) + 1)), is_unspaced)
        assert ("" if is_unspaced else " ").join(word.text for word in words) == text.strip()
        assert len(words) >= 5
    stuck, steps = torch.zeros(1, tokenizer.get_vocab_size()), []
    stuck[0, tokenizer.token_to_id("Ġagain")] = 99
    whisper.decoder.start = lambda _: lambda t: steps.append(t) or (stuck.clone(), stuck[None])
    assert whisper([rain], "ar") == [None] and len(steps) < 60


def test_bad_input_is_refused_before_any_model_is_sought(tmp_path):
    transcriber = transcriber_of(tmp_path, tmp_path)
    assert transcriber([], "") == []
    with pytest.raises(BadInputError, match="language 'english'"):
        transcriber([silence(1)], "english")
    with pytest.raises(BadInputError, match=r"31\.0 s; the limit is 30 s"):
        transcriber([silence(31)], "")


@pytest.mark.parametrize("language", ["de", "ar"])
def test_a_missing_or_wrong_model_is_explained(tmp_path, monkeypatch, language):
    model, sounds = facts.model_for(language), [silence(1)]
    with pytest.raises(ShotsiftError, match=f"no such file; {model.option} needs"):
        transcriber_of(tmp_path, tmp_path)(sounds, language)
    for name in model.files:
        (tmp_path / name).write_text("{}")
    tokenizer = find_speech_model(facts.PARAKEET) / "tokenizer.json"
    (tmp_path / tokenizer.name).write_bytes(tokenizer.read_bytes())
    with pytest.raises(ShotsiftError, match=r"is not (nvidia/|a multilingual Whisper)"):
        transcriber_of(tmp_path, tmp_path)(sounds, language)

    def refuse(*_, **__):
        raise OSError("no network")

    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.hf_hub_download", refuse)
    with pytest.raises(RetryError, match=f"cannot download .*{model.option}"):
        transcriber_of()(sounds, language)
