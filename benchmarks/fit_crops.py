"""Fits the matrix that turns a crop's patches into a query, and overwrites the package's file.

The matrix takes out most of what all crops share, which is the look of something laid over a
picture. Then it plays down the axes along which any photograph's patches vary.
"""

import io
import sys
from pathlib import Path

import numpy as np
from overlays import frames, overlay
from safetensors.numpy import save_file

from shotsift.concepts.vectors import CROPS_FILE, patch_axes, unit
from shotsift.config.settings import Settings
from shotsift.media.crops import read_crop
from shotsift.models.arithmetic import Arithmetic
from shotsift.models.image_tower import ImageTower
from shotsift.models.model_files import find_model
from shotsift.models.spec import MODEL, PICTURE_SIDE
from shotsift.query.encoders import PictureVectors

PICTURES, CUT_OUTS = 48, 10
# crops.py measures other logos.
LOGOS = [number for number in range(100, 113) if number % 4 != 3]
SHARE_TAKEN_OUT = 0.8


def shared_direction(images):
    encoder, found = PictureVectors(Settings()), []
    for image in images:
        image.save(file := io.BytesIO(), "PNG")
        crop = read_crop(file.getvalue(), if_it_looks_so=False)
        found.append(unit(patch_axes()["patches"] @ encoder.encode_crops(MODEL, [crop])))
    return unit(np.mean(found, axis=0))


def sign_covariance(images):
    tower, signs = ImageTower(find_model(), Arithmetic.choose("cpu")), []
    for image in images:
        patches = tower.embed_patches(np.array(image.resize((PICTURE_SIDE, PICTURE_SIDE))))
        signs.append(np.sign((patches - patches.mean(axis=0)) @ patch_axes()["patches"].T))
    return np.cov(np.vstack(signs).T)


if __name__ == "__main__":
    photographs = [*frames(Path(sys.argv[1], "reels", "adea.mp4"), 10_010, 20, PICTURES)]
    cut_outs = [some.crop((220, 130, 420, 230)) for some in photographs[:CUT_OUTS]]
    shared = shared_direction([*map(overlay, LOGOS), *cut_outs])
    same = np.eye(len(shared))
    without = same - SHARE_TAKEN_OUT * np.outer(shared, shared)
    matrix = np.linalg.solve(sign_covariance(photographs) + same, without)
    save_file({"matrix": np.ascontiguousarray(matrix, "<f2")}, CROPS_FILE)
