"""Builds an ONNX graph, and now and then departs from what a pattern asks for."""

import random
from typing import NamedTuple

import numpy as np
from onnx import TensorProto, helper, numpy_helper


class Value(NamedTuple):
    name: str
    shape: tuple  # numbers, or the names that check_graphs.c explains
    is_exact: bool  # no pass may change its rounding
    type: int = TensorProto.FLOAT


def broadcast(*shapes):
    rank = max(map(len, shapes))
    axes = zip(*((1,) * (rank - len(s)) + tuple(s) for s in shapes), strict=True)
    return tuple(next((n for n in extents if n != 1), 1) for extents in axes)


class Builder:
    def __init__(self, seed):
        self.random, self.numbers = random.Random(seed), np.random.default_rng(seed)
        self.nodes, self.inputs, self.outputs, self.constants, self.seen = [], [], [], [], []
        self.oddness = self.random.choice([0, 0.03, 0.1, 0.2])
        self.count = 0
        # In a quarter of the graphs, patterns that otherwise match have scalars that follow from
        # the length. What reads one is often an output too, so that a pass cannot remove it.
        self.has_moving_scalars, self.moving = seed % 4 == 3, set()
        if self.has_moving_scalars:
            self.oddness /= 4
        self.batch = self.pick(1, "B")
        self.length = self.pick("L", "L", "L", "L", 1, 3)
        self.x = self.input((self.batch, self.length, self.pick(1, 2, 4, 8, 8, 16, 16)))

    def pick(self, *choices):
        return self.random.choice(choices)

    def chance(self, probability=0.5):
        return self.random.random() < probability

    def departs(self):
        return self.chance(self.oddness)

    def new_name(self):
        self.count += 1
        return f"v{self.count}"

    def input(self, shape):
        value = Value(self.new_name(), tuple(shape), True)
        self.inputs.append(helper.make_tensor_value_info(value.name, value.type, shape))
        return value

    def output(self, value):
        name = ("exact_" if value.is_exact else "near_") + self.new_name()
        self.nodes.append(helper.make_node("Identity", [value.name], [name]))
        self.outputs.append(helper.make_tensor_value_info(name, value.type, None))

    def constant(self, values, dtype="f4"):
        tensor = numpy_helper.from_array(np.asarray(values, dtype), self.new_name())
        self.constants.append(tensor)
        return Value(tensor.name, tuple(tensor.dims), True, tensor.data_type)

    def integers(self, *values):
        return self.constant(values, "i8")

    def node(self, op, *operands, shape=None, type=None, rounds=False, **attributes):
        """The result broadcasts the operands, unless it is given a shape."""
        given = [v for v in operands if v]
        value = Value(
            self.new_name(),
            broadcast(*(v.shape for v in given)) if shape is None else tuple(shape),
            not rounds and all(v.is_exact for v in given),
            type or given[0].type,
        )
        names = [v.name if v else "" for v in operands]
        self.nodes.append(helper.make_node(op, names, [value.name], **attributes))
        return value

    def step(self, op, *operands, **options):
        """A node inside a pattern. It may get another reader, or a flip before its own."""
        if op in ("Add", "Mul") and self.chance():
            operands = operands[::-1]
        value = self.node(op, *operands, **options)
        if self.departs() or (self.moving.intersection(operands) and self.chance(0.9)):
            self.output(value)
        if value.type == TensorProto.FLOAT:
            self.seen.append(value)
            if value.shape and self.departs() and self.chance(0.4):
                value = self.flip(value)
        return value

    def flip(self, x):
        axis = self.random.randrange(len(x.shape))
        # A reversed running sum leaves a flipped view, even of an axis of extent 1.
        if self.chance() and x.shape[axis] == 1:
            return self.node("CumSum", x, self.constant(axis, "i8"), shape=x.shape, reverse=1)
        bounds = [self.integers(n) for n in (-1, -(1 << 40), axis, -1)]
        return self.node("Slice", x, *bounds, shape=x.shape)

    def extent(self, x, axis):
        """As an int64 of rank 0."""
        shape = self.node("Shape", x, shape=(len(x.shape),), type=TensorProto.INT64)
        return self.node("Gather", shape, self.constant(axis, "i8"), shape=())._replace(
            is_exact=True
        )

    def cast(self, x, type=TensorProto.FLOAT):
        return self.step("Cast", x, type=type, to=type)

    def scalar(self, value):
        """That value, or one that is not quite it, is an input, or follows from the length."""
        if self.departs() and self.chance(0.3):
            return self.constant(value * 1.25)
        result = self.constant([value] if self.chance(0.2) else value)
        if self.has_moving_scalars and self.chance(0.4):
            self.moving.add(moving := self.node("Mul", result, self.from_length()))
            return moving
        if not self.departs():
            return result
        if self.chance(0.3):
            one = self.node("Exp", self.node("Mul", self.input(()), self.constant(0.1)))
            return self.node("Mul", result, one)
        return self.node("Mul", result, self.from_length())

    def from_length(self):
        """About 1, and exactly 1 at one of the lengths that are tried."""
        grows = self.length == "L" or not self.has_moving_scalars
        extent = self.extent(self.x if grows else self.input((1, "L")), 1)
        length = self.node("Cast", extent, type=1, to=1)
        ratio = self.node("Div", self.node("Add", length, self.constant(10)), self.constant(16))
        return self.node("Min", ratio, self.constant(1.5))

    def weights(self, *shape, scale=1.0):
        """A constant, which may be float16; or else an input, or scaled by the length."""
        if self.departs():
            return self.node("Mul", self.input(shape), self.constant(scale / 2))
        values = self.numbers.normal(0, scale, shape)
        if self.chance(0.15):
            return self.cast(self.constant(values, "f2"))
        result = self.constant(values)
        return self.node("Mul", result, self.from_length()) if self.departs() else result

    def like(self, x):
        """Another value that broadcasts to x."""
        earlier = [v for v in self.seen if v.shape == x.shape]
        if earlier and self.chance(0.6):
            return self.pick(*earlier)
        shape = [n if self.chance(0.7) else 1 for n in x.shape[self.pick(0, 0, 1) :]]
        return self.weights(*shape) if all(isinstance(n, int) for n in shape) else self.input(shape)

    def reshape(self, x, *shape):
        axes = {"B": (self.x, 0), "L": (self.x, 1)}
        parts = [
            self.node("Unsqueeze", self.extent(*axes[n]), self.integers(0), shape=(1,))
            if n in axes
            else self.integers(n if isinstance(n, int) else -1)
            for n in shape
        ]
        return self.step("Reshape", x, self.node("Concat", *parts, shape=(), axis=0), shape=shape)

    def transpose(self, x, *order):
        return self.step("Transpose", x, shape=[x.shape[i] for i in order], perm=order)

    def slice(self, x, axis, start, end):
        shape = [*x.shape]
        shape[axis] = end - start
        return self.step("Slice", x, *map(self.integers, (start, end, axis)), shape=shape)

    def concat(self, parts, axis):
        shape, extents = [*parts[0].shape], [p.shape[axis] for p in parts]
        shape[axis] = sum(extents) if all(isinstance(n, int) for n in extents) else "sum"
        return self.step("Concat", *parts, shape=shape, axis=axis)

    def model(self):
        graph = helper.make_graph(self.nodes, "g", self.inputs, self.outputs, self.constants)
        opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)
