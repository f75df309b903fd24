"""Writing an ONNX graph much as one writes NumPy."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partialmethod
from itertools import count
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

_OPSETS = {"": 20, "ai.onnx.ml": 2}  # the first with operators for strings
_IR_VERSION = 9
_END = np.iinfo(np.int64).max


@dataclass(frozen=True, eq=False)
class Tensor:
    """A value in a graph. A number or an array that meets it is given its type."""

    graph: "Graph"
    name: str
    dtype: Any

    __array_ufunc__ = None  # so that an array on the left leaves the operation to this class

    def op(self, kind: str, *others: Any, dtype: Any = None, **attributes: Any) -> "Tensor":
        return self.graph.node(kind, [self, *others], [dtype or self.dtype], **attributes)[0]

    def like(self, value: Any) -> "Tensor":
        return value if isinstance(value, Tensor) else self.graph.constant(value, self.dtype)

    def _binary(self, kind: str, other: Any, dtype: Any = None, swap: bool = False) -> "Tensor":
        left, right = (self.like(other), self) if swap else (self, self.like(other))
        return left.op(kind, right, dtype=dtype)

    __add__ = __radd__ = partialmethod(_binary, "Add")
    __mul__ = __rmul__ = partialmethod(_binary, "Mul")
    __sub__, __rsub__ = partialmethod(_binary, "Sub"), partialmethod(_binary, "Sub", swap=True)
    __truediv__ = __floordiv__ = partialmethod(_binary, "Div")  # of whole numbers, toward 0
    __rtruediv__ = partialmethod(_binary, "Div", swap=True)
    __mod__ = partialmethod(_binary, "Mod")
    __matmul__ = partialmethod(_binary, "MatMul")
    __rmatmul__ = partialmethod(_binary, "MatMul", swap=True)
    __and__ = partialmethod(_binary, "And")
    __or__ = partialmethod(_binary, "Or")
    __lt__ = partialmethod(_binary, "Less", dtype=bool)
    __gt__ = partialmethod(_binary, "Greater", dtype=bool)
    __le__ = partialmethod(_binary, "LessOrEqual", dtype=bool)
    __ge__ = partialmethod(_binary, "GreaterOrEqual", dtype=bool)
    equals = partialmethod(_binary, "Equal", dtype=bool)
    maximum, minimum = partialmethod(_binary, "Max"), partialmethod(_binary, "Min")
    abs, exp, log = partialmethod(op, "Abs"), partialmethod(op, "Exp"), partialmethod(op, "Log")
    sqrt, round = partialmethod(op, "Sqrt"), partialmethod(op, "Round")
    __invert__, is_nan = partialmethod(op, "Not"), partialmethod(op, "IsNaN", dtype=bool)

    def __getitem__(self, key: Any) -> "Tensor":
        """Takes slices, whose ends may be tensors of one element, and None for a new axis."""
        parts, result = key if isinstance(key, tuple) else (key,), self
        if new := [axis for axis, part in enumerate(parts) if part is None]:
            result = result.op("Unsqueeze", new)
        for axis, part in enumerate(parts):
            if part is not None and (part.start is not None or part.stop is not None):
                ends = part.start or 0, _END if part.stop is None else part.stop
                result = result.op("Slice", *(self.graph.vector(end) for end in ends), [axis])
        return result

    def square(self) -> "Tensor":
        return self * self

    def clip(self, low: float, high: float) -> "Tensor":
        return self.op("Clip", self.like(low), self.like(high))

    def where(self, condition: "Tensor", other: Any) -> "Tensor":
        """This where the condition holds, and `other` elsewhere."""
        return condition.op("Where", self, self.like(other), dtype=self.dtype)

    def mask(self, condition: "Tensor", other: Any) -> "Tensor":
        return self.like(other).where(condition, self)

    def fill(self, value: Any) -> "Tensor":
        return self.mask(self.is_nan(), value)

    def cast(self, dtype: Any) -> "Tensor":
        if np.dtype(dtype) == self.dtype:
            return self
        return self.op("Cast", dtype=dtype, to=_element(dtype))

    def _reduce(self, kind: str, axis: int = -1, keep: bool = True) -> "Tensor":
        return self.op(f"Reduce{kind}", [axis], keepdims=int(keep))

    sum, mean = partialmethod(_reduce, "Sum"), partialmethod(_reduce, "Mean")
    max = partialmethod(_reduce, "Max")

    def any(self) -> "Tensor":
        return self.op("ReduceMax", keepdims=0)

    def cumsum(self, axis: int = -1, reverse: bool = False) -> "Tensor":
        return self.op("CumSum", axis, reverse=int(reverse))

    def take(self, indices: Any, axis: int = 0) -> "Tensor":
        return self.op("Gather", indices, axis=axis)

    def put(self, rows: "Tensor", values: "Tensor", reduction: str = "none") -> "Tensor":
        return self.op("ScatterND", rows[:, None], values, reduction=reduction)

    def places(self) -> "Tensor":
        """The indices at which it is true, as if it were flat."""
        return self.reshape(-1).op("NonZero", dtype=np.int64).reshape(-1)

    def size(self, axis: int = 0) -> "Tensor":
        return self.op("Shape", dtype=np.int64, start=axis, end=axis + 1)

    def reshape(self, *shape: Any) -> "Tensor":
        """A 0 keeps that axis as it is."""
        return self.op("Reshape", self.graph.vector(*shape))

    def transpose(self, *axes: int) -> "Tensor":
        return self.op("Transpose", perm=axes)

    def split(self, sizes: Sequence[int], axis: int = 0) -> list["Tensor"]:
        return self.graph.node("Split", [self, list(sizes)], [self.dtype] * len(sizes), axis=axis)

    def unique(self) -> list["Tensor"]:
        """Its sorted distinct values, a place of each, and each element's index among them."""
        return self.graph.node("Unique", [self], [self.dtype, np.int64, np.int64])

    def arange(self) -> "Tensor":
        return self.like(0).op("Range", self.op("Squeeze"), 1)

    def look_up(self, table: Mapping[Any, int], default: int = -1) -> "Tensor":
        kind, nothing = ("strings", "") if self.dtype == object else ("int64s", 0)
        table = table or {nothing: default}  # the operator needs a key
        attributes = {f"keys_{kind}": list(table), "values_int64s": list(table.values())}
        return self.op(
            "LabelEncoder", dtype=np.int64, domain="ai.onnx.ml", default_int64=default, **attributes
        )


def concat(parts: Sequence[Tensor], axis: int = 0) -> Tensor:
    return parts[0].op("Concat", *parts[1:], axis=axis) if len(parts) > 1 else parts[0]


class Graph:
    """New nodes go into the innermost branch or loop that is being written."""

    def __init__(self, reserved: Sequence[str] = ()) -> None:
        self._names = (name for n in count() if (name := f"_{n}") not in reserved)
        self._scopes: list[list[onnx.NodeProto]] = [[]]
        self._constants: dict[tuple[Any, ...], onnx.TensorProto] = {}
        self._inputs: list[onnx.ValueInfoProto] = []

    def input(self, name: str, dtype: Any, shape: Sequence[Any], doc: str = "") -> Tensor:
        self._inputs.append(helper.make_tensor_value_info(name, _element(dtype), shape, doc))
        return Tensor(self, name, np.dtype(dtype))

    def constant(self, value: Any, dtype: Any = None) -> Tensor:
        array = np.asarray(value, dtype)
        content = tuple(array.flat) if array.dtype == object else array.tobytes()
        if (key := (array.dtype, array.shape, content)) not in self._constants:
            self._constants[key] = numpy_helper.from_array(array, next(self._names))
        return Tensor(self, self._constants[key].name, array.dtype)

    def vector(self, *items: Any) -> Tensor:
        """Of whole numbers, and of tensors that hold one."""
        if not any(isinstance(item, Tensor) for item in items):
            return self.constant(items, np.int64)
        return concat([each if isinstance(each, Tensor) else self.vector(each) for each in items])

    def zeros(self, *shape: Any, dtype: Any = float) -> Tensor:
        return self.constant(0, dtype).op("Expand", self.vector(*shape))

    def node(
        self, kind: str, inputs: Sequence[Any], dtypes: Sequence[Any], **attributes: Any
    ) -> list[Tensor]:
        names = [
            (each if isinstance(each, Tensor) else self.constant(each)).name for each in inputs
        ]
        outputs = [self._new(dtype) for dtype in dtypes]
        self._scopes[-1].append(
            helper.make_node(kind, names, [each.name for each in outputs], **attributes)
        )
        return outputs

    def when(self, condition: Tensor, then: Callable[[], Tensor], otherwise: Tensor) -> Tensor:
        """Only if the condition holds does the runtime compute what `then` writes."""
        branches = {
            "then_branch": self._subgraph(lambda: [then()], [])[0],
            "else_branch": self._subgraph(lambda: [otherwise], [])[0],
        }
        return self.node("If", [condition], [otherwise.dtype], **branches)[0]

    def loop(self, most: Any, body: Callable[..., list[Any]], *state: Tensor) -> list[Tensor]:
        """`body` takes the step and the state. It gives whether to go on, and the new state.

        Whatever else it gives is stacked over the steps, and follows the last state in the result.
        """
        step, going = self._new(np.int64), self._new(bool)
        inner = [self._new(each.dtype) for each in state]
        inputs = [_info(step, []), _info(going, []), *map(_info, inner)]

        def outputs() -> list[Tensor]:
            condition, *results = body(step, *inner)
            return [going.like(condition), *results]

        graph, dtypes = self._subgraph(outputs, inputs)
        return self.node("Loop", [most, True, *state], dtypes[1:], body=graph)

    def model(self, outputs: Mapping[str, tuple[Tensor, Sequence[Any]]]) -> onnx.ModelProto:
        """`outputs` has each one's value and shape."""
        nodes, infos = self._scopes[0], []
        for name, (value, shape) in outputs.items():
            nodes.append(helper.make_node("Identity", [value.name], [name]))
            infos.append(helper.make_tensor_value_info(name, _element(value.dtype), shape))
        graph = helper.make_graph(nodes, "model", self._inputs, infos, [*self._constants.values()])
        opsets = [helper.make_opsetid(*each) for each in _OPSETS.items()]
        return helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION)

    def _new(self, dtype: Any) -> Tensor:
        return Tensor(self, next(self._names), np.dtype(dtype))

    def _subgraph(
        self, write: Callable[[], list[Tensor]], inputs: list[onnx.ValueInfoProto]
    ) -> tuple[onnx.GraphProto, list[Any]]:
        self._scopes.append([])
        outputs = [each.op("Identity") for each in write()]  # it may not give an outer value itself
        infos = [_info(each) for each in outputs]
        graph = helper.make_graph(self._scopes.pop(), next(self._names), inputs, infos)
        return graph, [each.dtype for each in outputs]


def _element(dtype: Any) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def _info(value: Tensor, shape: Sequence[int] | None = None) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(value.name, _element(value.dtype), shape)
