"""Replays a model from CUDA graphs: launching its kernels takes longer than a small batch does."""

from collections.abc import Callable

import torch
from torch import Tensor

_SIZE_STEP = 16

Outputs = tuple[Tensor, ...]
Model = Callable[..., Outputs]


class Graphs:
    """Captures a graph for each shape of the inputs on first use. On the CPU it only calls.

    The model takes tensors, must not wait for the GPU, and must be safe to run twice.
    A call overwrites earlier outputs, which may be given to it as inputs.
    """

    def __init__(self, model: Model, device: str) -> None:
        self._model = model
        self._pool = torch.cuda.graph_pool_handle() if device == "cuda" else None
        self._graphs: dict[object, tuple[torch.cuda.CUDAGraph, list[Tensor], Outputs]] = {}

    def __call__(self, *given: Tensor) -> Outputs:
        if self._pool is None:
            return self._model(*given)
        shapes = tuple(each.shape for each in given)
        if shapes not in self._graphs:
            inputs = [each.to("cuda", copy=True) for each in given]
            self._model(*inputs)  # Libraries choose and load kernels, which a graph cannot hold.
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph, self._pool, capture_error_mode="thread_local"):
                outputs = self._model(*inputs)
            self._graphs[shapes] = graph, inputs, outputs
        graph, inputs, outputs = self._graphs[shapes]
        for place, each in zip(inputs, given, strict=True):
            place.copy_(each)
        graph.replay()
        return outputs


class GraphRunner:
    """Takes a batch of any size, and pads it. A call overwrites earlier outputs."""

    def __init__(self, model: Callable[[Tensor], Outputs]) -> None:
        self._graphs = Graphs(model, "cuda")

    def __call__(self, batch: Tensor) -> Outputs:
        count = len(batch)
        if spare := padded_size(count) - count:
            batch = torch.cat([batch, batch.new_zeros((spare, *batch.shape[1:]))])
        return tuple(output[:count] for output in self._graphs(batch))


def padded_size(count: int, step: int = _SIZE_STEP) -> int:
    """Rounds a size up to a power of two or a multiple of `step`, so that graphs are few."""
    step = min(step, 1 << (count - 1).bit_length())
    return -(-count // step) * step
