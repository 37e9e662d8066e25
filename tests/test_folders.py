"""Folders and pictures as a NAS, a Mac and a phone leave them."""

import io

import numpy as np
import pillow_heif
import pytest
from clips import picture
from PIL import Image

from shotsift.core.errors import BadInputError
from shotsift.media.discovery import discover
from shotsift.media.pictures import pictures_in, read_picture


def test_previews_and_recycle_bins_are_passed_over_unless_named(tmp_path):
    copies = ["@eaDir/a.mp4", "#recycle", "news/@Recycle", "$Recycle.Bin/S-1", "__MACOSX"]
    copies += ["trashbox", "Network Recycle Bin", "Plex Versions"]
    own = ["", "@home", "news/#1"]
    for folder in (tmp_path / name for name in (*copies, *own)):
        folder.mkdir(parents=True, exist_ok=True)
        for name in ("a.mp4", "a.heic"):
            (folder / name).touch()
    assert {*discover([str(tmp_path)]).videos} == {tmp_path / name / "a.mp4" for name in own}
    assert {*pictures_in(tmp_path)} == {tmp_path / name / "a.heic" for name in own}
    assert discover([str(tmp_path / "#recycle")]).videos == [tmp_path / "#recycle" / "a.mp4"]


def saved(image, form, **options):
    image.save(buffer := io.BytesIO(), form, **options)
    return buffer.getvalue()


def test_a_heic_picture_is_read_upright_and_a_cut_one_is_refused():
    (sideways := Image.Exif())[274] = 6
    image = Image.fromarray(picture("red", 1, (192, 128)))
    pillow_heif.register_heif_opener()
    heic = saved(image, "HEIF", exif=sideways.tobytes(), quality=90, tile_size=64)
    wanted = read_picture(saved(image.rotate(-90, expand=True), "PNG"))
    assert np.abs(read_picture(heic).astype(int) - wanted).mean() < 3
    for size in (20, len(heic) // 4, len(heic) - 200):
        with pytest.raises(BadInputError, match="not a whole picture"):
            read_picture(heic[:size])
