"""Times the second look beside the same model through transformers, and checks it against fp32.

Both sides start from a 720p picture and a text, and make one pass without image splitting.
Random weights take the same time, but their answers show only whether the precisions agree.
"""

import argparse
import os
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")  # As in the product. torch reads it on import.

import numpy as np
import torch
import transformers
from PIL import Image
from random_weights import random_weights, save
from tokenizers import Tokenizer, models, pre_tokenizers

from shotsift.media.demo_video import photograph
from shotsift.models import spec
from shotsift.models.arithmetic import Arithmetic
from shotsift.models.look_model import LookModel, look_arithmetic
from shotsift.models.model_files import find_look_model

PHOTOGRAPHS = ("astronaut", "chelsea", "coffee", "rocket", "camera", "coins")
TEXTS = ("cat", "a cup of coffee", "a man with a camera")
MARKS = ("|im_start|", "fake_token_around_image", "global-img", "end_of_utterance", "image")
PROMPT = (
    f"<|im_start|>User:<fake_token_around_image><global-img>{'<image>' * 64}"
    f"<fake_token_around_image>{spec.LOOK_QUESTION}<end_of_utterance>\nAssistant:"
)
PEER_TYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}
Look = Callable[[np.ndarray, Sequence[str]], list[float]]


def write_random_model(folder: Path) -> Path:
    words = dict.fromkeys(" ".join(["? Yes No", spec.LOOK_QUESTION, *TEXTS]).split())
    tokenizer = Tokenizer(models.WordLevel({word: n for n, word in enumerate(words)}, "?"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.add_special_tokens([f"<{mark}>" for mark in MARKS])
    tokenizer.save(str(folder / "tokenizer.json"))
    config = transformers.SmolVLMConfig(
        image_token_id=tokenizer.token_to_id("<image>"),
        scale_factor=spec.LOOK_PATCHES_A_SIDE,
        tie_word_embeddings=False,
        vision_config={
            "hidden_size": 768,
            "num_attention_heads": 12,
            "image_size": 512,
            "patch_size": 16,
        },
        text_config={
            "hidden_size": 960,
            "intermediate_size": 2560,
            "num_attention_heads": 15,
            "num_key_value_heads": 5,
            "vocab_size": 49_280,
            "rope_theta": spec.LOOK_ROTARY_BASE,
            "rms_norm_eps": spec.LOOK_NORM_EPSILON,
        },
    )
    weights = random_weights(transformers.SmolVLMForConditionalGeneration, config)
    return save(folder, config, weights)


def load_peer(folder: Path, device: str, dtype: torch.dtype) -> Look:
    model = transformers.SmolVLMForConditionalGeneration.from_pretrained(folder, dtype=dtype)
    model, tokenizer = model.to(device), Tokenizer.from_file(str(folder / "tokenizer.json"))
    answers = tokenizer.encode(" Yes No").ids

    @torch.inference_mode()
    def look(picture: np.ndarray, texts: Sequence[str]) -> list[float]:
        square = Image.fromarray(picture).resize((spec.LOOK_SIDE,) * 2, Image.Resampling.LANCZOS)
        pixels = torch.tensor(np.asarray(square), device=device).permute(2, 0, 1) / 127.5 - 1
        ids = torch.tensor([tokenizer.encode(PROMPT.format(text=texts[0])).ids], device=device)
        output = model(ids, pixel_values=pixels[None, None].to(dtype), logits_to_keep=1)
        yes, no = output.logits[0, -1, answers].tolist()
        return [yes - no]

    return look


def measure(
    name: str, look: Look, pictures: list, texts: Sequence[str]
) -> tuple[float, np.ndarray]:
    """Prints timings. Gives the median seconds of a look, and the answers as (pictures, texts)."""
    answers, times = [], []
    for picture in pictures:
        started, cpu_started = time.perf_counter(), time.process_time()
        answers.append(look(picture, texts[:1]))
        seen, cpu = time.perf_counter(), time.process_time() - cpu_started
        answers[-1] += look(picture, texts[1:]) if texts[1:] else []
        times.append((seen - started, cpu, time.perf_counter() - seen))
    wall, cpu, again = 1000 * np.median(times, axis=0)
    more = f", and two more terms on that picture {again:.1f} ms" if texts[1:] else ""
    print(f"{name}: a look takes {wall:.1f} ms ({cpu:.0f} ms of CPU){more}", flush=True)
    return wall, np.array(answers)


def compare(folder: Path, arguments: argparse.Namespace) -> None:
    pictures = [np.asarray(photograph(name).resize((1280, 720))) for name in PHOTOGRAPHS]
    arithmetic = look_arithmetic(arguments.device)
    is_gpu, name = arithmetic.device == "cuda", f"{arithmetic.device} {arithmetic.precision}"
    if is_gpu:
        print(torch.cuda.get_device_name())
        pictures = [np.roll(picture, 9 * n, 0) for n in range(4) for picture in pictures]
    ours, answers = measure(name, LookModel(folder, arithmetic, arguments.threads), pictures, TEXTS)
    for kind in arguments.peers or (["fp16"] if is_gpu else ["fp32", "bf16"]):
        # Without its instructions, bf16 takes many seconds a look.
        some = pictures[:3] if kind == "bf16" and not is_gpu else pictures
        peer = load_peer(folder, arithmetic.device, PEER_TYPES[kind])
        theirs, peer_answers = measure(f"transformers in {kind}", peer, some, TEXTS[:1])
        apart = np.abs(peer_answers - answers[: len(some), :1]).max()
        print(f"  shotsift is {theirs / ours:.1f} x as fast; answers are within {apart:.2f}")
    model = LookModel(folder, Arithmetic("cpu", "fp32"), arguments.threads)
    exact = measure("cpu fp32", model, pictures[: len(PHOTOGRAPHS)], TEXTS)[1]
    errors = answers[: len(exact)] - exact
    print(
        f"log-odds less those of fp32: mean {errors.mean():+.3f}, deviation {errors.std():.3f}, "
        f"at most {np.abs(errors).max():.3f}, where their own deviation is {exact.std():.3f}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto", choices=["auto", "cpu", "cuda"])
    parser.add_argument("--random", action="store_true", help="use random weights")
    parser.add_argument("--peers", nargs="+", choices=PEER_TYPES, help="the peer's precisions")
    parser.add_argument("--threads", type=int, default=0)
    arguments = parser.parse_args()
    transformers.logging.disable_progress_bar()
    print("random weights" if arguments.random else "real weights")
    if arguments.random:
        with tempfile.TemporaryDirectory() as scratch:
            compare(write_random_model(Path(scratch)), arguments)
    else:
        transformers.AutoConfig.from_pretrained(spec.LOOK_NAME, revision=spec.LOOK_REVISION)
        compare(find_look_model(), arguments)


if __name__ == "__main__":
    main()
