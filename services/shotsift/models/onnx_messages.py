"""Loads ONNX's protobuf classes alone, as importing their package takes most of a second."""

from importlib.metadata import distribution
from runpy import run_path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

if TYPE_CHECKING:
    import onnx as onnx
else:
    _path = distribution("onnx").locate_file("onnx/onnx_ml_pb2.py")
    onnx = SimpleNamespace(**run_path(str(_path)))

# That of ONNX Runtime's own operators.
RUNTIME_DOMAIN = "com.microsoft"
_TYPES = {"uint8": onnx.TensorProto.UINT8, "float32": onnx.TensorProto.FLOAT}


def constant(name: str, array: NDArray[Any]) -> onnx.TensorProto:
    return onnx.TensorProto(
        name=name, data_type=_TYPES[array.dtype.name], dims=array.shape, raw_data=array.tobytes()
    )
