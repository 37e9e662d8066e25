"""Fills numba's cache ahead of the tests, whose processes would each compile the same loops."""

import io

from shotsift.config.settings import Settings
from shotsift.media.demo_video import photograph
from shotsift.models import spec
from shotsift.query.encoders import PhraseVectors, PictureVectors
from shotsift.query.execute import compiled

if __name__ == "__main__":
    compiled.load()
    PhraseVectors(Settings()).encode(spec.MODEL, "a cat")
    photograph("chelsea").save(picture := io.BytesIO(), "JPEG")
    PictureVectors(Settings()).encode(spec.MODEL, picture.getvalue())
