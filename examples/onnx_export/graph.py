"""An ONNX graph that is written as formulas."""

from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

OPERATOR_SET, FILE_VERSION = 17, 8  # those of ONNX 1.12, which has LayerNormalization


class Value:
    """The output of an operator, or the model's input."""

    def __init__(self, operator: str = "", *inputs: Any, **attributes: Any) -> None:
        """An input that is no Value is a constant: float32, or int64 if it holds integers."""
        self.operator, self.inputs, self.attributes = operator, inputs, attributes

    def then(self, operator: str, *more_inputs: Any, **attributes: Any) -> "Value":
        return Value(operator, self, *more_inputs, **attributes)

    def __add__(self, other: Any) -> "Value":
        return self.then("Add", other)

    def __sub__(self, other: Any) -> "Value":
        return self.then("Sub", other)

    def __mul__(self, other: Any) -> "Value":
        return self.then("Mul", other)

    def __truediv__(self, other: Any) -> "Value":
        return self.then("Div", other)

    def __matmul__(self, other: Any) -> "Value":
        return self.then("MatMul", other)

    def reshape(self, *shape: int) -> "Value":
        """A 0 keeps that axis as it is."""
        return self.then("Reshape", shape)

    def transpose(self, *axes: int) -> "Value":
        return self.then("Transpose", perm=axes)

    def take(self, which: Any, axis: int) -> "Value":
        return self.then("Gather", which, axis=axis)

    def mean(self, axis: int) -> "Value":
        return self.then("ReduceMean", axes=[axis], keepdims=0)

    def unit_length(self) -> "Value":
        return self / self.then("ReduceL2", axes=[-1]).then("Max", 1e-30)


# A value, and its shape for one image.
Port = tuple[Value, tuple[int, ...]]


def in_order(outputs: list[Value]) -> list[Value]:
    """All that the outputs need, each after its own inputs. It is too deep for recursion."""
    done: dict[Value, None] = {}
    waiting = list(outputs)
    while waiting:
        inputs = [one for one in waiting[-1].inputs if isinstance(one, Value) and one not in done]
        waiting.extend(inputs)
        if not inputs:
            done[waiting.pop()] = None
    return list(done)


def to_model(name: str, inputs: dict[str, Port], outputs: dict[str, Port]) -> onnx.ModelProto:
    values = in_order([value for value, _ in outputs.values()])
    names = {value: f"{value.operator}_{i}" for i, value in enumerate(values)}
    names |= {value: port for port, (value, _) in (inputs | outputs).items()}
    constants: list[onnx.TensorProto] = []

    def name_of(one: Any) -> str:
        if isinstance(one, Value):
            return names[one]
        array = np.asarray(one)
        array = array.astype(np.int64 if array.dtype.kind in "iu" else np.float32)
        constants.append(numpy_helper.from_array(array, f"constant_{len(constants)}"))
        return constants[-1].name

    def node_of(value: Value) -> onnx.NodeProto:
        results = [names[value]] + [names[value] + "_places"] * (value.operator == "TopK")
        given = [name_of(one) for one in value.inputs]
        return helper.make_node(value.operator, given, results, **value.attributes)

    def described(ports: dict[str, Port]) -> list[onnx.ValueInfoProto]:
        return [
            helper.make_tensor_value_info(
                port,
                onnx.TensorProto.BOOL if value.operator == "Greater" else onnx.TensorProto.FLOAT,
                ["images", *shape],
            )
            for port, (value, shape) in ports.items()
        ]

    nodes = [node_of(value) for value in values if value.operator]
    return helper.make_model(
        helper.make_graph(nodes, name, described(inputs), described(outputs), constants),
        producer_name="parsimony",
        opset_imports=[helper.make_opsetid("", OPERATOR_SET)],
        ir_version=FILE_VERSION,
    )
