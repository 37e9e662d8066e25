"""The peer: one embedding a frame from the same model in eager fp32, through transformers.

As a program, it indexes videos at 2 frames a second: python baseline.py OUTPUT.npy VIDEO...
"""

import sys
from collections.abc import Iterable, Iterator
from itertools import islice

import av
import numpy as np
import torch
from transformers import AutoImageProcessor, AutoTokenizer, SiglipTextModel, SiglipVisionModel

MODEL = "google/siglip2-base-patch16-224"


def sample(path: str, first_seconds: float, every_seconds: float) -> Iterator[np.ndarray]:
    with av.open(path) as container:
        container.streams.video[0].thread_type = "AUTO"
        due = None
        for frame in container.decode(video=0):
            due = frame.time + first_seconds if due is None else due
            if frame.time >= due - 1e-6:
                due += every_seconds
                yield frame.to_ndarray(format="rgb24")


@torch.inference_mode()
def embed_pictures(pictures: Iterable[np.ndarray]) -> np.ndarray:
    processor = AutoImageProcessor.from_pretrained(MODEL)
    model = SiglipVisionModel.from_pretrained(MODEL)
    parts, pictures = [], iter(pictures)
    while batch := list(islice(pictures, 8)):
        parts.append(model(**processor(batch, return_tensors="pt")).pooler_output)
    return torch.nn.functional.normalize(torch.cat(parts), dim=-1).numpy()


@torch.inference_mode()
def embed_sentences(sentences: list[str]) -> np.ndarray:
    tokenizer, model = AutoTokenizer.from_pretrained(MODEL), SiglipTextModel.from_pretrained(MODEL)
    options = {
        "padding": "max_length",
        "max_length": 64,
        "truncation": True,
        "return_tensors": "pt",
    }
    ids = tokenizer([sentence.lower() for sentence in sentences], **options).input_ids
    vectors = torch.cat([model(batch).pooler_output for batch in ids.split(16)])
    return torch.nn.functional.normalize(vectors, dim=-1).numpy()


if __name__ == "__main__":
    frames = (frame for path in sys.argv[2:] for frame in sample(path, 0, 0.5))
    np.save(sys.argv[1], embed_pictures(frames))
