"""The patterns of quantized models.

Scales are powers of two, so that floats hold every sum exactly and a rounding cannot flip. For the
same reason only values that no pass rounds differently are quantized.
"""

import numpy as np
from builder import Value
from floats import activate, as_image, from_image, pool
from onnx import TensorProto, helper

FLOAT = TensorProto.FLOAT


def form(b):
    """A scale and a zero point."""
    scale = b.constant(b.pick(1 / 16, 1 / 32))
    if b.departs():  # one that doubles beyond some length
        scale = b.node("Mul", scale, b.node("Ceil", b.from_length()))
    return scale, b.constant(b.pick(0, 3), "i1") if b.chance() else b.constant(128, "u1")


def requantize(b, x, how=None):
    if not x.is_exact:
        return x
    scale, zero = how or form(b)
    codes = b.step("QuantizeLinear", x, scale, zero, type=zero.type)
    return b.step("DequantizeLinear", codes, scale, zero, type=FLOAT)


def codes(b, shape, dtype="i1"):
    values = b.numbers.integers(-40, 40, shape)
    return b.constant(values + 128 * (dtype == "u1"), dtype)


def weights(b, shape, axis):
    scales = 2.0 ** b.numbers.integers(-7, -5, shape[axis] if b.chance() else ())
    zero = b.constant(np.full(np.shape(scales), b.pick(0, 0, 2)), "i1")
    parts = codes(b, shape), b.constant(scales), zero
    return b.step("DequantizeLinear", *parts, shape=shape, type=FLOAT, axis=axis), scales


def bias(b, columns, scales):
    values = b.constant(b.numbers.integers(-999, 999, columns), "i4")
    scale = b.constant(scales * b.pick(1 / 16, 1 / 32))
    return b.step("DequantizeLinear", values, scale, shape=(columns,), type=FLOAT, axis=0)


def moved_constant(b, x):
    """A weight that is dequantized, moved and quantized again, as a table of positions is."""
    width, how = x.shape[2], form(b)
    stored = codes(b, (6, width), helper.tensor_dtype_to_np_dtype(how[1].type).str[1:])
    table = b.step("DequantizeLinear", stored, *how, type=FLOAT)
    for _ in range(b.pick(0, 1)):
        table = b.transpose(b.transpose(table, 1, 0), 1, 0) if b.chance() else b.flip(table)
    if b.chance():
        row = b.step("Gather", table, b.constant([[4]], "i8"), shape=(1, 1, width))
    else:
        row = b.reshape(b.slice(table, 0, 2, 3), width)
    return b.step("Add", requantize(b, x), requantize(b, row, how if b.chance(0.7) else None))


def products(b, x):
    batch, length, width = x.shape
    y = start = requantize(b, x)
    for _ in range(b.pick(1, 2)):
        right, scales = weights(b, (width, width), 1)
        y = b.step("MatMul", y, right, shape=x.shape, rounds=not x.is_exact)
        if b.chance():
            y = b.step("Add", y, bias(b, width, scales))
        y = requantize(b, activate(b, y))
        if b.chance():
            y = requantize(b, activate(b, b.step(b.pick("Add", "Mul"), y, start)))
    if b.chance(0.3) and y.is_exact:
        keys = requantize(b, b.transpose(start, 0, 2, 1))
        scores = requantize(b, b.step("MatMul", y, keys, shape=(batch, length, length)))
        y = b.step("Tanh", b.step("MatMul", scores, start, shape=x.shape))
    return y


def convolutions(b, x):
    is_line = b.chance(0.3)
    y = start = requantize(b, b.transpose(x, 0, 2, 1) if is_line else as_image(b, x))
    channels, axes = y.shape[1], len(y.shape) - 2
    for _ in range(b.pick(1, 2)):
        side, groups = b.pick(1, 3), b.pick(1, channels)
        kernel, scales = weights(b, (channels, channels // groups, *[side] * axes), 0)
        y = b.step(
            "Conv", y, kernel, bias(b, channels, scales) if b.chance() else None,
            shape=y.shape, pads=[side // 2] * 2 * axes, group=groups,
            rounds=side == 3 and channels == 16 and b.oddness > 0,
        )  # fmt: skip
        how = form(b)
        y = requantize(b, activate(b, y), how)
        if b.chance():
            y = requantize(b, activate(b, b.step("Add", y, start)))
        if not is_line and b.chance(0.3):
            y = requantize(b, pool(b, y), how)
    if not is_line and b.chance(0.3):
        y = requantize(b, b.concat([y, start], 1))
    return b.transpose(y, 0, 2, 1) if is_line else from_image(b, y, x)


def dynamic(b, x):
    if not x.is_exact:
        return x
    names, width = [b.new_name() for _ in range(3)], x.shape[2]
    b.nodes.append(helper.make_node("DynamicQuantizeLinear", [x.name], names))
    left = Value(names[0], x.shape, True, TensorProto.UINT8)
    scale, zero = Value(names[1], (), True), Value(names[2], (), True, TensorProto.UINT8)
    y = x
    for _ in range(b.pick(1, 1, 3)):
        right, types = codes(b, (width, width)), {"shape": x.shape, "type": TensorProto.INT32}
        sums = b.step("MatMulInteger", left, right, zero, b.constant(0, "i1"), **types)
        if b.chance(0.3):
            sums = b.step("Add", sums, b.constant(np.arange(width), "i4"))
        scales = b.step("Mul", scale, b.weights(b.pick(1, width), scale=0.01))
        part = b.step("Mul", b.cast(sums), scales)
        y = b.step("Add", activate(b, b.step("Add", part, b.weights(width))), y)
    return y


def blocks(b, x):
    width = x.shape[2]
    block = b.pick(8, width)
    scales = b.constant(b.numbers.uniform(0.005, 0.01, (-(-width // block), width)))
    options = {"shape": (width, width), "type": FLOAT, "axis": 0, "block_size": block}
    right = b.step("DequantizeLinear", codes(b, (width, width)), scales, **options)
    return activate(b, b.step("MatMul", b.step("Tanh", x), right, shape=x.shape))


def shared_rows(b, x):
    """Several products of one left side, mostly in one format."""
    if not x.is_exact:
        return x
    width, left, parts = x.shape[2], b.step("Tanh", x), []
    for _ in range(b.pick(1, 2, 3)):
        bits, block, level = (
            (b.pick(4, 8), b.pick(16, 32), b.pick(0, 4)) if b.departs() else (4, 16, 4)
        )
        count = -(-width // block)
        operands = [
            codes(b, (width, count, block * bits // 8), "u1"),
            b.constant(b.numbers.uniform(0.005, 0.01, (width, count))),
        ]
        if b.chance(0.3):
            operands.append(codes(b, (width, -(-count * bits // 8)), "u1"))
        options = {
            "K": width,
            "N": width,
            "bits": bits,
            "block_size": block,
            "accuracy_level": level,
        }
        parts.append(
            b.step("MatMulNBits", left, *operands, shape=x.shape, domain="com.microsoft", **options)
        )
    for part in parts:
        left = b.step("Add", left, part)
    return left


PATTERNS = [moved_constant, products, convolutions, dynamic, blocks, shared_rows]
