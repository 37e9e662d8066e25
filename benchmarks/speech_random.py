"""The --random mode of speech.py. Random weights take as long as the real ones."""

import time
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file
from tokenizers import Tokenizer, models

from shotsift.models.layers import Arithmetic
from shotsift.models.spec import SAMPLE_RATE
from shotsift.models.speech import conformer, log_mel, transducer, whisper_network
from shotsift.models.speech.arithmetic import SpeechArithmetic, set_up_torch
from shotsift.models.speech.parakeet import Parakeet

Shapes = dict[str, tuple[int, ...]]
# As wide as whisper-small, but not as deep.
WHISPER = {"encoder_layers": 2, "decoder_layers": 2, "alignment_heads": [[1, 0]]}


def with_biases(layers: Shapes) -> Shapes:
    weights = {f"{name}.weight": shape for name, shape in layers.items()}
    return weights | {f"{name}.bias": shape[:1] for name, shape in layers.items()}


def parakeet_shapes() -> Shapes:
    wide, narrow, tokens = conformer.WIDTH, transducer.WIDTH, transducer.BLANK + 1
    front = "encoder.subsampling"
    layers = {f"{front}.layers.{n}": (256, 1, 3, 3) for n in (0, 2, 5)}
    layers |= {f"{front}.layers.{n}": (256, 256, 1, 1) for n in (3, 6)}
    layers |= {f"{front}.linear": (wide, 4096), "encoder_projector": (narrow, wide)}
    layers |= {"decoder.embedding": (tokens, narrow), "decoder.decoder_projector": (narrow, narrow)}
    layers["joint.head"] = tokens + transducer.DURATIONS, narrow
    others = {}
    for name in (f"{source}_l{n}" for source in ("ih", "hh") for n in range(transducer.DEPTH)):
        others[f"decoder.lstm.weight_{name}"] = 4 * narrow, narrow
        others[f"decoder.lstm.bias_{name}"] = (4 * narrow,)
    for block in (f"encoder.layers.{depth}" for depth in range(conformer.DEPTH)):
        for part in ("feed_forward1", "feed_forward2", "self_att", "conv", "out"):
            layers[f"{block}.norm_{part}"] = (wide,)
        for part in ("q", "k", "v", "o", "relative_k"):
            layers[f"{block}.self_attn.{part}_proj"] = wide, wide
        for n in (1, 2):
            layers[f"{block}.feed_forward{n}.linear1"] = 4 * wide, wide
            layers[f"{block}.feed_forward{n}.linear2"] = wide, 4 * wide
            layers[f"{block}.conv.pointwise_conv{n}"] = 2 * wide // n, wide, 1
        layers[f"{block}.conv.depthwise_conv"] = wide, 1, conformer.KERNEL
        layers[f"{block}.conv.norm"] = (wide,)
        others |= {f"{block}.conv.norm.running_{n}": (wide,) for n in ("mean", "var")}
        heads = conformer.HEADS, wide // conformer.HEADS
        others |= {f"{block}.self_attn.bias_{n}": heads for n in "uv"}
    return with_biases(layers) | others


def whisper_shapes(width: int = 768) -> Shapes:
    layers = {"encoder.conv1": (width, 80, 3), "encoder.conv2": (width, width, 3)}
    layers["decoder.embed_tokens"] = 1000, width
    for tower in ("encoder", "decoder"):
        layers |= {f"{tower}.embed_positions": (1500, width), f"{tower}.layer_norm": (width,)}
        for block in (f"{tower}.layers.{depth}" for depth in range(WHISPER[f"{tower}_layers"])):
            layers |= {f"{block}.fc1": (4 * width, width), f"{block}.fc2": (width, 4 * width)}
            for part in ("self_attn", "encoder_attn", "final"):
                layers[f"{block}.{part}_layer_norm"] = (width,)
            for part in ("self_attn", "encoder_attn"):
                layers |= {f"{block}.{part}.{p}_proj": (width, width) for p in ("out", *"qkv")}
    return with_biases({f"model.{name}": shape for name, shape in layers.items()})


def write_weights(shapes: Shapes, path: Path) -> None:
    weights = {
        name: torch.ones(shape)
        if "norm" in name and name.endswith(("weight", "var"))
        else torch.randn(shape) * (np.prod(shape[1:]) ** -0.5 if shape[1:] else 0.02)
        for name, shape in shapes.items()
    }
    save_file(weights, path)


def noises(seconds: list[float]) -> list[np.ndarray]:
    random = np.random.default_rng(0)
    return [random.standard_normal(int(s * SAMPLE_RATE), np.float32) / 10 for s in seconds]


@torch.inference_mode()
def outputs(parakeet: Parakeet, whisper: Path, arithmetic: Arithmetic) -> dict[str, torch.Tensor]:
    sounds = noises([3, 1.1, 2])
    frames, _ = parakeet.encoder([*map(log_mel.for_parakeet, sounds)])
    encoder = whisper_network.Encoder(whisper, WHISPER, arithmetic)
    decoder = whisper_network.Decoder(whisper, WHISPER, arithmetic)
    step = decoder.start(encoder(log_mel.for_whisper(sounds[0], 80)))
    logits = torch.stack([step(token)[0] for token in range(5)])
    return {"Parakeet's frames": frames.cpu(), "Whisper's logits": logits}


def compare_devices(folder: Path, precision: str) -> None:
    set_up_torch(threads=0)
    torch.manual_seed(0)
    write_weights(parakeet_shapes(), folder / "model.safetensors")
    write_weights(whisper_shapes(), whisper := folder / "whisper.safetensors")
    Tokenizer(models.BPE()).save(str(folder / "tokenizer.json"))
    arithmetic, started = SpeechArithmetic.choose("auto", precision), time.perf_counter()
    parakeet = Parakeet(folder, arithmetic)
    parakeet.tokens(noises([2, 1]))
    loading, is_gpu = time.perf_counter() - started, arithmetic.device == "cuda"
    print(f"{arithmetic.device} {arithmetic.precision}: ready in {loading:.1f} s")
    for count in (1, 16, 64, 256) if is_gpu else (1, 4):
        seconds = np.random.default_rng(count).uniform(2, 12, count).tolist()
        sounds, started = noises(seconds), time.perf_counter()
        tokens = sum(map(len, parakeet.tokens(sounds)))
        taken = time.perf_counter() - started
        print(
            f"{count} utterances of 2 to 12 s, with {tokens / sum(seconds):.1f} tokens a second: "
            f"{1000 * taken:.0f} ms, {sum(seconds) / taken:.0f} times real time"
        )
    if is_gpu:
        peak = torch.cuda.max_memory_allocated() / 1e9
        print(f"{torch.cuda.get_device_name()}: at most {peak:.1f} GB was allocated")
    found, exact = outputs(parakeet, whisper, arithmetic), Arithmetic("cpu", "fp32")
    for name, wanted in outputs(Parakeet(folder, exact), whisper, exact).items():
        error = (found[name] - wanted).norm() / wanted.norm()
        print(f"{name} differ from those of fp32 on the CPU by {error:.2%} (RMS)")
