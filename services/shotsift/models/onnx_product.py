"""8-bit products through ONNX Runtime, which has ARM's dot-product instructions on every system."""

from itertools import starmap
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from shotsift.models.int8 import ZERO_CODE, Transform
from shotsift.models.onnx import import_onnxruntime
from shotsift.models.onnx_messages import RUNTIME_DOMAIN, constant, onnx
from shotsift.models.sharing import share_out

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
    model = onnx.ModelProto(ir_version=_IR_VERSION)
    model.opset_import.add(version=_OPERATOR_SET)
    model.opset_import.add(domain=RUNTIME_DOMAIN, version=1)
    graph, inputs = model.graph, ["codes", "weights", "one", "scales", "zero", "zero"]
    graph.node.add(
        op_type="MatMulIntegerToFloat", domain=RUNTIME_DOMAIN, input=inputs, output=["products"]
    )
    graph.initializer.extend(starmap(constant, constants.items()))
    graph.input.add(name="codes").type.tensor_type.elem_type = onnx.TensorProto.UINT8
    graph.output.add(name="products").type.tensor_type.elem_type = onnx.TensorProto.FLOAT
    return bytes(model.SerializeToString())
