"""The --random mode of speech.py: both models on a GPU, beside eager fp16 through transformers.

The peer is given its spectrograms ready made, on the GPU, and each batch at once.
"""

import json
import time
from functools import partial
from pathlib import Path

import numpy as np
import torch
import transformers
from random_weights import median_seconds, random_weights, relative_error, save
from tokenizers import Tokenizer, models
from torch.nn.utils.rnn import pad_sequence

from shotsift.models.arithmetic import Arithmetic
from shotsift.models.spec import SAMPLE_RATE
from shotsift.models.speech import log_mel
from shotsift.models.speech.parakeet import Parakeet
from shotsift.models.speech.torch_settings import set_up_torch
from shotsift.models.speech.transducer import BLANK, DURATIONS
from shotsift.models.speech.whisper import Whisper

EXACT = Arithmetic("cpu", "fp32")
# Random weights never end a text, so both sides give this many tokens.
WHISPER_TOKENS = 32


def write_parakeet(folder: Path) -> Path:
    encoder = {"attention_bias": False, "convolution_bias": False, "scale_input": False}
    config = transformers.ParakeetTDTConfig(
        encoder_config=encoder | {"num_mel_bins": 128}, vocab_size=BLANK + 1, blank_token_id=BLANK
    )
    weights = random_weights(transformers.ParakeetForTDT, config)
    weights["joint.head.bias"][-DURATIONS] = -99  # Every step moves on, as most do in speech.
    save(folder, config, weights)
    Tokenizer(models.BPE()).save(str(folder / "tokenizer.json"))
    return folder


def write_whisper(folder: Path) -> Path:
    sizes = {"layers": 12, "attention_heads": 12, "ffn_dim": 3072}
    config = transformers.WhisperConfig(
        d_model=768,
        decoder_start_token_id=50258,
        eos_token_id=50257,
        **{f"{side}_{key}": n for side in ("encoder", "decoder") for key, n in sizes.items()},
    )
    weights = random_weights(transformers.WhisperForConditionalGeneration, config)
    del weights["proj_out.weight"]
    save(folder, config, weights)
    generation = {
        "decoder_start_token_id": 50258,
        "eos_token_id": 50257,
        "lang_to_id": {"<|ar|>": 50272},
        "task_to_id": {"transcribe": 50359},
        "no_timestamps_token_id": 50363,
        "is_multilingual": True,
        "suppress_tokens": [50257],
        "alignment_heads": [[depth, 0] for depth in range(2, 12)],
    }
    (folder / "generation_config.json").write_text(json.dumps(generation))
    Tokenizer(models.BPE()).save(str(folder / "tokenizer.json"))
    return folder


def noises(count: int) -> list[np.ndarray]:
    """Each lasts 2 to 12 s."""
    random = np.random.default_rng(count)
    lengths = random.integers(2 * SAMPLE_RATE, 12 * SAMPLE_RATE, count)
    return [random.standard_normal(length, np.float32) / 10 for length in lengths]


def report(sounds: list[np.ndarray], ours, theirs) -> None:
    started = time.perf_counter()
    ours()
    first, taken, peer = time.perf_counter() - started, *map(median_seconds, (ours, theirs))
    speed = sum(map(len, sounds)) / SAMPLE_RATE / taken
    print(
        f"  {len(sounds):3} utterances: {1000 * taken:.1f} ms, {speed:,.0f} x real time; peer "
        f"{1000 * peer:.1f} ms; {peer / taken:.1f} x. The first call took {first:.1f} s"
    )


def measure_parakeet(folder: Path, arithmetic: Arithmetic) -> None:
    print("Parakeet")
    ours, exact, sounds = Parakeet(folder, arithmetic), Parakeet(folder, EXACT), noises(3)
    wanted, lengths = exact.encoder.packed(sounds)
    frames = ours.encoder.padded(sounds)[0][: len(wanted), : wanted.shape[1]]
    print(f"  frames differ from fp32 on the CPU by {relative_error(frames, wanted)}")
    found = ours.decoder(wanted.to(frames), lengths.to(frames.device))
    pairs = [
        a[:3] == b[:3]
        for both in zip(found, exact.decoder(wanted, lengths), strict=True)
        for a, b in zip(*both, strict=False)
    ]
    print(f"  from the same frames, {sum(pairs)} of {len(pairs)} tokens are the same")
    peer = transformers.ParakeetForTDT.from_pretrained(folder, dtype=torch.float16).cuda()
    for sounds in map(noises, (1, 16, 64, 256)):
        lengths = torch.tensor([*map(len, sounds)])
        batch = pad_sequence([*map(torch.from_numpy, sounds)], batch_first=True)
        features = log_mel.for_parakeet(batch, lengths).cuda().half()
        mask = ~log_mel.is_padding(lengths // log_mel.HOP_SAMPLES, features.shape[1]).cuda()
        theirs = partial(
            peer.generate,
            input_features=features,
            attention_mask=mask,
            decoder_start_token_id=BLANK,
            suppress_tokens=[*range(BLANK + 1, BLANK + 1 + DURATIONS)],
            max_new_tokens=999,
        )
        report(sounds, partial(ours.tokens, sounds), theirs)
    steps = theirs().sequences.shape[1] - 1
    print(f"  the longest has {max(map(len, ours.tokens(sounds)))} tokens; the peer's, {steps}")


def measure_whisper(folder: Path, arithmetic: Arithmetic) -> None:
    print(f"Whisper small, {WHISPER_TOKENS} tokens an utterance")
    ours, logits = Whisper(folder, arithmetic), []
    for model in (ours, Whisper(folder, EXACT)):
        step = model.decoder.start([model.encoder(torch.from_numpy(s)) for s in noises(3)])
        logits.append(torch.stack([step([token] * 3)[0] for token in range(70)]))
    print(f"  logits differ from fp32 on the CPU by {relative_error(*logits)}")
    kind = transformers.WhisperForConditionalGeneration
    peer = kind.from_pretrained(folder, dtype=torch.float16).cuda()
    extract = transformers.WhisperFeatureExtractor()

    def transcribe(sounds: list[np.ndarray]) -> None:
        for at in range(0, len(sounds), ours.decoder.most_sounds):
            some = sounds[at : at + ours.decoder.most_sounds]
            padded = (np.pad(sound, (0, 16 * SAMPLE_RATE - len(sound))) for sound in some)
            step = ours.decoder.start([ours.encoder(torch.from_numpy(each)) for each in padded])
            tokens = [0] * len(some)
            for _ in range(3 + WHISPER_TOKENS):
                tokens = step(tokens)[0].log_softmax(1).argmax(1).tolist()

    for sounds in map(noises, (1, 16, 64)):
        features = extract(sounds, sampling_rate=SAMPLE_RATE, return_tensors="pt").input_features
        theirs = partial(
            peer.generate, features.cuda().half(), language="ar", max_new_tokens=WHISPER_TOKENS
        )
        report(sounds, partial(transcribe, sounds), theirs)
    print(f"  the peer gave {theirs().shape[1]} tokens; shotsift's words: {ours(sounds[:3], 'ar')}")


@torch.inference_mode()
def compare_devices(folder: Path, precision: str) -> None:
    transformers.logging.set_verbosity_error()
    arithmetic = Arithmetic.choose("cuda", precision)
    set_up_torch(threads=0)
    print(torch.cuda.get_device_name(), arithmetic.precision, "with random weights")
    measure_parakeet(write_parakeet(folder / "parakeet"), arithmetic)
    measure_whisper(write_whisper(folder / "whisper"), arithmetic)
