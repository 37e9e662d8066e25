"""Says whether there is a GPU, and imports torch only on a machine that has NVIDIA's driver."""

import ctypes
import sys


def uses_gpu(device: str) -> bool:
    if device == "cpu":
        return False
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    import torch

    return torch.cuda.is_available()
