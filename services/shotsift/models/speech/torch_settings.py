"""Sets torch up for the speech models."""

import os

import torch


def set_up_torch(threads: int) -> None:
    """Suits the whole process to inputs of ever new lengths. Call it before any model has run."""
    if threads:
        torch.set_num_threads(threads)
    # oneDNN would keep code and buffers for every length, which comes to 0.8 GB.
    os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "32")
    os.environ.setdefault("LRU_CACHE_CAPACITY", "32")
    # cuDNN takes a tenth of a second to plan attention for each shape.
    torch.backends.cuda.enable_cudnn_sdp(False)
