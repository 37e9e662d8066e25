"""Times the second look's model, and compares its answers with those of fp32 on the CPU.

Without a network or a copy of the model, it uses random weights of the same shapes. They take the
same time, but their answers show only whether the devices agree.
"""

import argparse
import os
import tempfile
import time
from pathlib import Path

os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")  # As in the product. torch reads it on import.

import numpy as np
import torch
from safetensors.torch import save_file
from tokenizers import Tokenizer, models, pre_tokenizers

from shotsift.core.errors import RetryError
from shotsift.media.demo_video import photograph
from shotsift.models import spec
from shotsift.models.layers import Arithmetic
from shotsift.models.look_model import LookModel, look_arithmetic
from shotsift.models.model_files import find_look_model

PHOTOGRAPHS = ("astronaut", "chelsea", "coffee", "rocket", "camera", "coins")
TEXTS = ("cat", "a cup of coffee", "a man with a camera")
WIDTH, KEY_WIDTH, MLP_WIDTH, TOKENS = 960, 320, 2560, 49_280


def shapes() -> dict[str, tuple[int, ...]]:
    image, side, found = spec.EMBEDDING_WIDTH, spec.PATCH_SIDE, {}
    biased = {"embeddings.patch_embedding": (image, 3, side, side), "post_layernorm": (image,)}
    for block in (f"encoder.layers.{depth}" for depth in range(spec.DEPTH)):
        biased |= {f"{block}.self_attn.{p}_proj": (image, image) for p in ("q", "k", "v", "out")}
        biased |= {f"{block}.layer_norm{n}": (image,) for n in (1, 2)}
        biased |= {f"{block}.mlp.fc1": (4 * image, image), f"{block}.mlp.fc2": (image, 4 * image)}
    for name, shape in biased.items():
        found[f"model.vision_model.{name}.weight"] = shape
        found[f"model.vision_model.{name}.bias"] = shape[:1]
    plain = {
        "vision_model.embeddings.position_embedding": ((spec.LOOK_SIDE // side) ** 2, image),
        "connector.modality_projection.proj": (WIDTH, image * spec.LOOK_PATCHES_A_SIDE**2),
        "text_model.embed_tokens": (TOKENS, WIDTH),
        "text_model.norm": (WIDTH,),
    }
    for block in (f"text_model.layers.{depth}" for depth in range(spec.LOOK_DEPTH)):
        plain |= {f"{block}.{n}_layernorm": (WIDTH,) for n in ("input", "post_attention")}
        plain |= {f"{block}.self_attn.{p}_proj": (WIDTH, WIDTH) for p in "qo"}
        plain |= {f"{block}.self_attn.{p}_proj": (KEY_WIDTH, WIDTH) for p in "kv"}
        plain |= {f"{block}.mlp.{p}_proj": (MLP_WIDTH, WIDTH) for p in ("gate", "up")}
        plain[f"{block}.mlp.down_proj"] = WIDTH, MLP_WIDTH
    found |= {f"model.{name}.weight": shape for name, shape in plain.items()}
    return found | {"lm_head.weight": (TOKENS, WIDTH)}


def write_random_model(folder: Path) -> Path:
    torch.manual_seed(0)
    weights = {
        name: torch.ones(shape)
        if "norm" in name and name.endswith("weight")
        else torch.randn(shape) * 0.02
        for name, shape in shapes().items()
    }
    save_file(weights, folder / "model.safetensors")
    words = dict.fromkeys(" ".join(["? Yes No", spec.LOOK_QUESTION, *TEXTS]).split())
    tokenizer = Tokenizer(models.WordLevel({word: n for n, word in enumerate(words)}, "?"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    marks = ("|im_start|", "fake_token_around_image", "global-img", "end_of_utterance")
    tokenizer.add_special_tokens([f"<{mark}>" for mark in marks])
    tokenizer.save(str(folder / "tokenizer.json"))
    return folder


def measure(folder: Path, arithmetic: Arithmetic, threads: int) -> np.ndarray:
    """Prints a row of timings, and gives the answers as (pictures, texts)."""
    started = time.perf_counter()
    model = LookModel(folder, arithmetic, threads)
    model(np.zeros((1, 1, 3), np.uint8), TEXTS)
    loading, answers, times = time.perf_counter() - started, [], []
    for picture in (np.asarray(photograph(name)) for name in PHOTOGRAPHS):
        started, cpu_started = time.perf_counter(), time.process_time()
        answers.append(model(picture, TEXTS[:1]))
        seen, cpu = time.perf_counter(), time.process_time() - cpu_started
        answers[-1] += model(picture, TEXTS[1:])
        times.append((seen - started, cpu, time.perf_counter() - seen))
    look, cpu, again = 1000 * np.median(times, axis=0)
    print(
        f"{arithmetic.device} {arithmetic.precision}: ready in {loading:.1f} s; a look takes "
        f"{look:.0f} ms ({cpu:.0f} ms of CPU), and two more terms on that picture {again:.0f} ms"
    )
    return np.array(answers)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto", choices=["auto", "cpu", "cuda"])
    parser.add_argument("--model-dir", type=Path, help="a copy of the model")
    parser.add_argument("--random", action="store_true", help="use random weights")
    parser.add_argument("--threads", type=int, default=0)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        try:
            folder = None if arguments.random else find_look_model(arguments.model_dir)
        except RetryError as error:
            folder = None
            print(error)
        print("real weights" if folder else "random weights")
        folder = folder or write_random_model(Path(scratch))
        answers = measure(
            folder, arithmetic := look_arithmetic(arguments.device), arguments.threads
        )
        if arithmetic.device == "cuda":
            peak = torch.cuda.max_memory_allocated() / 1e9
            print(f"{torch.cuda.get_device_name()}: at most {peak:.1f} GB was allocated")
        exact = measure(folder, Arithmetic("cpu", "fp32"), arguments.threads)
    errors = answers - exact
    print(
        f"log-odds against fp32 on the CPU: they differ by {np.sqrt(np.mean(errors**2)):.3f} (RMS) "
        f"and at most {np.abs(errors).max():.3f}, where their own deviation is {exact.std():.3f}"
    )


if __name__ == "__main__":
    main()
