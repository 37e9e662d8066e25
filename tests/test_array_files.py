"""Files of arrays, as segments are made of."""

import tracemalloc

import numpy as np
from safetensors.numpy import load

from shotsift.index.files import MappedArrays, write_arrays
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
