"""Runs the code that is meant for a GPU on the CPU, under the rules of CUDA graphs."""

from collections.abc import Iterator
from contextlib import contextmanager
from unittest.mock import patch

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from shotsift.models.arithmetic import Arithmetic

GPU = Arithmetic("cuda", "fp32")
_WAITS = {"_local_scalar_dense", "nonzero", "lift_fresh"}


class _OnCpu(TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        def moved(value):
            return "cpu" if isinstance(value, str) and value == "cuda" else value

        return function(*map(moved, args), **{k: moved(v) for k, v in (kwargs or {}).items()})


class _Graph(TorchDispatchMode):
    """Replays the operations that it saw, on the same tensors, and none of Python's choices."""

    def __init__(self):
        super().__init__()
        self._steps = []

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        assert operation.overloadpacket.__name__ not in _WAITS, f"a graph cannot hold {operation}"
        result = operation(*args, **kwargs or {})
        self._steps.append((operation, args, kwargs or {}, result))
        return result

    def replay(self):
        for operation, args, kwargs, result in self._steps:
            again = operation(*args, **kwargs)
            pairs = (
                [(result, again)] if torch.is_tensor(result) else zip(result, again, strict=True)
            )
            for old, new in pairs:
                if old.data_ptr() != new.data_ptr():
                    old.copy_(new)


def _cublas_gelu(bias, rows, weight, use_gelu):
    """On the CPU, torch's own would not use the tanh form."""
    return torch.nn.functional.gelu(rows @ weight + bias, approximate="tanh")


@contextmanager
def fake_gpu() -> Iterator[None]:
    with (
        patch("torch.cuda.graph_pool_handle", object),
        patch("torch.cuda.CUDAGraph", _Graph),
        patch("torch.cuda.graph", lambda graph, *_, **__: graph),
        patch("torch._addmm_activation", _cublas_gelu),
        _OnCpu(),
    ):
        yield
