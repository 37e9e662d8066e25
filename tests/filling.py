"""Small indexes of several segments, and the command line in this process."""

import itertools
import os

import numpy as np
from commands import main
from scores import bank, registration, scored, scores_of

from shotsift.app.storage import open_index, open_shards
from shotsift.index.safetensors_format import view_arrays
from shotsift.indexer.service import Indexer
from shotsift.maintenance import backups

BANK = bank("animals", "cat")
DAY = 86_400


def fill(settings, sources="ab", shots=10, **fields):
    """Scores rise with the shot's number and the source's letter, and stay under 1."""
    with open_index(settings, create=True) as index:
        indexer = Indexer(index, segment_shots=8)
        indexer.register(registration(BANK))
        for number, name in itertools.product(range(1, shots + 1), sources):
            pair = BANK, [((ord(name) - ord("a")) * 20 + number) / 1000]
            indexer.store([scored(number, pair, source=name, total_shots=shots, **fields)])


def found(settings):
    with open_index(settings) as index:
        return scores_of(index, "cat")


def snapshot_of(settings):
    with open_index(settings) as index:
        return index.snapshot()


def sources_in(settings):
    return "".join(sorted(snapshot_of(settings).sources))


def command(settings, *arguments):
    """Returns the exit status."""
    places = {"data": settings.data}
    if settings.redis:
        places |= {"redis": settings.redis, "namespace": settings.namespace}
    if settings.bucket:
        places |= {"bucket": settings.bucket}
    return main([*map(str, arguments), *(f"--{name}={value}" for name, value in places.items())])


def flip(path, at=-1):
    """In place, as a disk does."""
    with path.open("r+b") as file:
        file.seek(at, os.SEEK_END if at < 0 else os.SEEK_SET)
        byte = file.read(1)[0]
        file.seek(-1, os.SEEK_CUR)
        file.write(bytes([byte ^ 0x40]))


def flip_in(path, array):
    content = np.fromfile(path, np.uint8)
    flip(path, view_arrays(content)[array].ctypes.data - content.ctypes.data)


def flip_a_score(path):
    flip_in(path, "codes")


HARMS = {
    "flipped": lambda path: flip(path, 10),
    "zeroed": lambda path: path.write_bytes(bytes(path.stat().st_size)),
    "cut short": lambda path: os.truncate(path, path.stat().st_size // 2),
    "emptied": lambda path: os.truncate(path, 0),
    "deleted": lambda path: path.unlink(),
}


def file_of(settings, layer=None, number=0):
    """The name of a segment's table, or of that layer of it."""
    manifest = sorted(snapshot_of(settings).sealed.manifests.items())[number][1]
    files = (entry.file for entry in manifest.layers if entry.layer.startswith(layer))
    return next(files) if layer else manifest.shots_file


def back_up(settings, folder):
    with open_shards(settings) as shards:
        return backups.back_up(settings, shards, folder)
