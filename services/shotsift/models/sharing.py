"""Shares one layer's work between threads, for kernels that have none of their own."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import torch

# Another thread pays off once it has so many 8-bit products to make.
_PRODUCTS_A_THREAD = 24 << 20
# A step that reads and writes a float takes as long as so many 8-bit products.
PRODUCTS_A_VALUE = 80
_THREADS = ThreadPoolExecutor(os.cpu_count(), "products")


def share_out(work: Callable[[int, int], None], parts: int, products: int) -> None:
    """Calls `work(first, end)` over all the parts, on up to as many threads as torch has."""
    count = max(1, min(torch.get_num_threads(), parts, 1 + products // _PRODUCTS_A_THREAD))
    ends = [parts * share // count for share in range(count + 1)]
    others = [_THREADS.submit(work, *share) for share in pairwise(ends[1:])]
    work(0, ends[1])
    for other in others:
        other.result()
