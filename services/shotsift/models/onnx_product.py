"""8-bit products through ONNX Runtime, which has ARM's dot-product instructions on every system."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from shotsift.models.int8 import ZERO_CODE, Transform
from shotsift.models.onnx import import_onnxruntime
from shotsift.models.sharing import share_out

# From onnx.proto: TensorProto's data types.
_TYPES = {"float32": 1, "uint8": 2}
_IR_VERSION, _OPERATOR_SET = 8, 17


def onnx_product(weights: Tensor, scales: Tensor) -> Transform:
    """Is a product for `int8.from_library`. With unsigned factors, no sum overflows."""
    constants = {
        "weights": weights.numpy().view(np.uint8).T ^ np.uint8(ZERO_CODE),
        "one": np.ones((), np.float32),
        "scales": scales.numpy(),
        "zero": np.array(ZERO_CODE, np.uint8),
    }
    runtime = import_onnxruntime()
    options = runtime.SessionOptions()
    # Each layer is a session, and would otherwise keep threads and buffers of its own.
    options.intra_op_num_threads, options.enable_cpu_mem_arena = 1, False
    session = runtime.InferenceSession(_model(constants), options, ["CPUExecutionProvider"])
    columns = len(weights)

    def multiply(codes: Tensor) -> Tensor:
        out = torch.empty(len(codes), columns)
        rows, results = codes.numpy(), out.numpy()

        def work(first: int, end: int) -> None:
            results[first:end] = session.run(None, {"codes": rows[first:end]})[0]

        share_out(work, len(codes), codes.numel() * columns)
        return out

    return multiply


def _model(constants: dict[str, NDArray[Any]]) -> bytes:
    """Writes a ModelProto of one node. The numbers are the fields' in onnx.proto."""
    inputs = ["codes", "weights", "one", "scales", "zero", "zero"]
    node = _message({1: inputs, 2: ["products"], 4: ["MatMulIntegerToFloat"], 7: ["com.microsoft"]})
    tensors = [
        _message(
            {1: [*array.shape], 2: [_TYPES[array.dtype.name]], 8: [name], 9: [array.tobytes()]}
        )
        for name, array in constants.items()
    ]
    given, made = _value("codes", "uint8"), _value("products", "float32")
    graph = _message({1: [node], 2: ["product"], 5: tensors, 11: [given], 12: [made]})
    sets = [_message({2: [_OPERATOR_SET]}), _message({1: ["com.microsoft"], 2: [1]})]
    return _message({1: [_IR_VERSION], 7: [graph], 8: sets})


def _value(name: str, dtype: str) -> bytes:
    """Writes the ValueInfoProto of a tensor of any shape."""
    return _message({1: [name], 2: [_message({1: [_message({1: [_TYPES[dtype]]})]})]})


def _message(fields: dict[int, list[Any]]) -> bytes:
    """Writes integers, text and bytes in protobuf's wire format."""
    parts = []
    for number, values in fields.items():
        for value in values:
            if isinstance(value, int):
                parts += [_varint(number << 3), _varint(value)]
            else:
                content = value.encode() if isinstance(value, str) else value
                parts += [_varint(number << 3 | 2), _varint(len(content)), content]
    return b"".join(parts)


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + _varint(value >> 7)
