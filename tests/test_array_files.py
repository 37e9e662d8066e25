"""Files of arrays, as segments are made of."""

import tracemalloc

import numpy as np
import pytest
from filling import flip
from safetensors.numpy import load

from shotsift.index import blocks
from shotsift.index.files import MappedArrays, write_arrays
from shotsift.index.strings import Strings, pack_strings
from shotsift.storage.checksums import DamagedFileError
from shotsift.storage.file_store import FolderStore


def test_a_file_is_aligned_safetensors_and_takes_one_copy_to_write(tmp_path):
    store = FolderStore(tmp_path)
    arrays = {
        "codes": np.ones(2**22 + 1, np.uint8),
        "empty": np.zeros((0, 3), np.int16),
        "rows": np.arange(3),
        "turned": np.arange(6, dtype=np.float32).reshape(2, 3).T,
    }
    tracemalloc.start()
    try:
        name = write_arrays(store, arrays)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 1.5 * arrays["codes"].nbytes
    for read in load(store.read(name)), MappedArrays(store, name):
        for key, array in arrays.items():
            np.testing.assert_array_equal(read[key], array, strict=True)
            assert read[key].flags.aligned


@pytest.mark.parametrize("is_cold", [False, True])
def test_only_a_cold_reader_asks_for_rows_and_only_for_their_blocks(tmp_path, monkeypatch, is_cold):
    store, asked = FolderStore(tmp_path), []
    name = write_arrays(store, {"frames": np.zeros((100, 2048), np.uint8)})
    frames = MappedArrays(store, name).in_blocks("frames")
    frames.whole()
    monkeypatch.setattr(blocks, "is_cold", lambda: is_cold)
    monkeypatch.setattr(blocks, "fetch_soon", lambda *span: asked.append(span))
    frames.fetch(np.array([99, 3, 50, 6]), np.array([100, 5, 51, 7]))
    rows = [((start - frames.unchecked.ctypes.data) / 2048, size / 2048) for start, size in asked]
    assert rows == [(3, 4), (50, 1), (99, 1)] * is_cold


@pytest.mark.parametrize("is_cold", [False, True])
def test_some_strings_are_checked_without_the_others(tmp_path, monkeypatch, is_cold):
    monkeypatch.setattr(blocks, "is_cold", lambda: is_cold)
    store, texts = FolderStore(tmp_path), [b"", *(bytes([n]) * 30_000 for n in range(5)), b""]
    name = write_arrays(store, pack_strings("texts", texts))
    flip(path := store.local_path(name), path.read_bytes().index(texts[3]) + 29_999)
    strings, sound = Strings(MappedArrays(store, name), "texts"), np.array([6, 0, 1, 5])
    strings.fetch(sound)
    strings.check(*strings.spans(sound)[1:])
    with pytest.raises(DamagedFileError):
        strings.check(*strings.spans(np.array([3]))[1:])
