"""Replays a model from CUDA graphs: launching its kernels takes longer than a small batch does."""

from collections.abc import Callable

import torch
from torch import Tensor

_SIZE_STEP = 16

Outputs = tuple[Tensor, ...]


class GraphRunner:
    """Captures a graph for each batch size on first use. A call overwrites earlier outputs."""

    def __init__(self, model: Callable[[Tensor], Outputs]) -> None:
        self._model = model
        self._pool = torch.cuda.graph_pool_handle()
        self._graphs: dict[int, tuple[torch.cuda.CUDAGraph, Tensor, Outputs]] = {}

    def __call__(self, batch: Tensor) -> Outputs:
        count = len(batch)
        size = padded_size(count)
        if size not in self._graphs:
            self._capture(batch.new_zeros((size, *batch.shape[1:])))
        graph, inputs, outputs = self._graphs[size]
        inputs[:count] = batch
        graph.replay()
        return tuple(output[:count] for output in outputs)

    def _capture(self, inputs: Tensor) -> None:
        self._model(inputs)  # Libraries choose and load their kernels, which a graph cannot hold.
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, self._pool, capture_error_mode="thread_local"):
            outputs = self._model(inputs)
        self._graphs[len(inputs)] = graph, inputs, outputs


def padded_size(count: int) -> int:
    """Rounds a batch's size up to one of a few sizes, so that few graphs are captured."""
    step = min(_SIZE_STEP, 1 << (count - 1).bit_length())
    return -(-count // step) * step
