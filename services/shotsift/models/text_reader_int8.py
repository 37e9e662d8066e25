"""Rewrites PP-OCR's recogniser to do its wide products in 8 bits. Its detector gains nothing."""

from collections.abc import Sequence
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shotsift.models.onnx_messages import RUNTIME_DOMAIN, constant, onnx

# A 1 x 1 convolution with its bias, GELU as it is spelled out, and another such convolution.
_FEED_FORWARD = ["Conv", "Add", "Div", "Erf", "Add", "Mul", "Mul", "Conv", "Add"]
_PROJECTION = ["MatMul", "Add"]
# Narrower layers gain little time in 8 bits.
_LEAST_COLUMNS = 384
# Signed weights would overflow on x86 without VNNI, and with 7 bits they lose words.
_ZERO_CODE = 128


def in_int8(content: bytes) -> bytes:
    """Takes and gives a serialised ONNX model."""
    model = onnx.ModelProto.FromString(content)
    waiting, new = _without_identities(model.graph), _NewGraph(model.graph)
    while waiting:
        if some := new.take_wide(waiting, _FEED_FORWARD):
            x = new.add("Transpose", some[0].input[:1], order=[0, 2, 3, 1])
            x = new.add("FastGelu", [new.product(x, *some[:2])], domain=RUNTIME_DOMAIN)
            x = new.product(x, *some[-2:])
            new.add("Transpose", [x], some[-1].output[0], order=[0, 3, 1, 2])
        elif some := new.take_wide(waiting, _PROJECTION):
            new.add("Identity", [new.product(some[0].input[0], *some)], some[-1].output[0])
        else:
            new.nodes.append(waiting.pop(0))
    used = {name for node in new.nodes for name in node.input}
    constants = [tensor for name, tensor in new.constants.items() if name in used]
    inputs, outputs = model.graph.input, model.graph.output
    graph = onnx.GraphProto(node=new.nodes, initializer=constants, input=inputs, output=outputs)
    model.graph.CopyFrom(graph)
    model.opset_import.add(domain=RUNTIME_DOMAIN, version=1)
    return bytes(model.SerializeToString())


class _NewGraph:
    def __init__(self, old: onnx.GraphProto) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants = {tensor.name: tensor for tensor in old.initializer}
        self._names = (f"int8.{number}" for number in count())

    def take_wide(self, waiting: list[onnx.NodeProto], kinds: list[str]) -> list[onnx.NodeProto]:
        """Takes the first nodes off if they are of these kinds, and start with a wide layer."""
        some = waiting[: len(kinds)]
        if [node.op_type for node in some] != kinds or some[0].input[1] not in self.constants:
            return []
        if max(self.constants[some[0].input[1]].dims) < _LEAST_COLUMNS:
            return []
        del waiting[: len(kinds)]
        return some

    def add(
        self,
        kind: str,
        inputs: Sequence[str],
        output: str = "",
        *,
        domain: str = "",
        order: Sequence[int] = (),
    ) -> str:
        output = output or next(self._names)
        node = onnx.NodeProto(op_type=kind, input=inputs, output=[output], domain=domain)
        if order:
            node.attribute.add(name="perm", type=onnx.AttributeProto.INTS, ints=order)
        self.nodes.append(node)
        return output

    def product(self, x: str, layer: onnx.NodeProto, shift: onnx.NodeProto) -> str:
        """`x` has its channels last. It is rounded by its own range at each run."""
        weight, bias = (_floats(self.constants[node.input[1]]) for node in (layer, shift))
        weight = weight[:, :, 0, 0].T if layer.op_type == "Conv" else weight
        scales = np.abs(weight).max(axis=0).clip(1e-12) / (_ZERO_CODE - 1)
        codes = (np.rint(weight / scales) + _ZERO_CODE).astype(np.uint8)
        fixed = map(self._constant, (codes, scales, np.array(_ZERO_CODE, np.uint8), bias.ravel()))
        return self.add("DynamicQuantizeMatMul", [x, *fixed], domain=RUNTIME_DOMAIN)

    def _constant(self, array: NDArray[Any]) -> str:
        name = next(self._names)
        self.constants[name] = constant(name, array)
        return name


def _floats(tensor: onnx.TensorProto) -> NDArray[np.float32]:
    return np.frombuffer(tensor.raw_data, np.float32).reshape(tensor.dims)


def _without_identities(graph: onnx.GraphProto) -> list[onnx.NodeProto]:
    outputs, same, nodes = {value.name for value in graph.output}, dict[str, str](), []
    for node in graph.node:
        node.input[:] = [same.get(name, name) for name in node.input]
        if node.op_type == "Identity" and node.output[0] not in outputs:
            same[node.output[0]] = node.input[0]
        else:
            nodes.append(node)
    return nodes
