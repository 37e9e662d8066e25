"""Fits the axes of the patch codes, and overwrites the package's file of them.

They come from the built-in banks' vectors and the first photographs of the ADE20K reel. New axes
need a new LAYER_NAME in core/patch_codes.py.
"""

import sys
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from baseline import sample
from PIL import Image
from safetensors.numpy import save_file

from shotsift.concepts.defaults import built_in_banks
from shotsift.concepts.vectors import AXES_FILE, read_name_vectors, read_vectors, unit
from shotsift.core.patch_codes import AXES, WIDTH
from shotsift.models.arithmetic import Arithmetic
from shotsift.models.image_tower import ImageTower
from shotsift.models.model_files import find_model
from shotsift.models.spec import PICTURE_SIDE

PICTURES = 240


def patch_covariance(reel: Path) -> np.ndarray:
    tower, total = ImageTower(find_model(), Arithmetic.choose()), np.zeros((WIDTH, WIDTH))
    for picture in islice(sample(str(reel), 1, 2), PICTURES):
        square = np.array(Image.fromarray(picture).resize((PICTURE_SIDE, PICTURE_SIDE)))
        with torch.inference_mode():
            patches = tower.embed(torch.tensor(square).permute(2, 0, 1)[None])[1][0]
        total += np.cov(patches.float().cpu().numpy().T)
    return total / PICTURES


def query_covariance() -> np.ndarray:
    banks = [bank for bank in built_in_banks() if not bank.separate]
    vectors = [unit(read_vectors(bank).vectors) for bank in banks]
    vectors = np.concatenate(vectors + [read_name_vectors(bank, Path) for bank in banks])
    return vectors.T @ vectors / len(vectors) + 1e-5 * np.eye(WIDTH)


def fit(patches: np.ndarray, queries: np.ndarray) -> dict[str, np.ndarray]:
    """Keeps the axes along which patches vary most in the directions that queries ask about."""
    values, vectors = np.linalg.eigh(queries)
    root = vectors * np.sqrt(values) @ vectors.T
    variances, axes = (part[..., -AXES:] for part in np.linalg.eigh(root @ patches @ root))
    # The signs' error is least when patches and queries are equally spread along each axis.
    balance = variances**0.25
    # A rotation then gives every bit the same share.
    rotation = np.linalg.qr(np.random.default_rng(0).standard_normal((AXES, AXES)))[0]
    found = {"patches": root @ axes / balance, "queries": np.linalg.solve(root, axes) * balance}
    return {name: np.ascontiguousarray((a @ rotation).T, "<f2") for name, a in found.items()}


if __name__ == "__main__":
    covariance = patch_covariance(Path(sys.argv[1], "reels", "adea.mp4"))
    save_file(fit(covariance, query_covariance()), AXES_FILE)
