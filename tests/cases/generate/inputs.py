"""The inputs that cases are made of."""

import itertools

from table import call

NAN, INF = float("nan"), float("inf")
I64_MIN, I64_MAX = -(2**63), 2**63 - 1
SPECIAL_ROWS = [
    [1, NAN, 3],
    [INF, 2, INF],
    [-INF, 0.5, -INF],
    [INF, -INF, 1],
    [-INF, -INF, -INF],
    [-0.0, -0.0, -0.0],
    [1e-45, 1e-39, -1e-45],
    [NAN, -1, NAN],
]

_seeds = itertools.count(1)


def restart_seeds():
    """Called per operation, so that a new case changes the inputs of its own operation alone."""
    global _seeds
    _seeds = itertools.count(1)


def random(*shape):
    """From -2 to 2, with all 24 bits in use."""
    return call("random", list(shape), next(_seeds))


def eighths(*shape):
    """From -1 to 1 in eighths: full of ties, and sums of products are exact in any order."""
    return call("eighths", list(shape), next(_seeds))


def any_bits(*shape):
    """Of every magnitude."""
    return call("any_bits", list(shape), next(_seeds))


def integers(*shape, low=-9, high=10):
    return call("integers", list(shape), next(_seeds), low, high)


def positive(*shape):
    return call("add_scalar", random(*shape), 2.25)


def floats(values, shape=None):
    return call("from_list", [len(values)] if shape is None else shape, [*map(float, values)])


def longs(values, shape=None):
    return call("from_list_i64", [len(values)] if shape is None else shape, values)


def specials(*shape):
    values = [NAN, INF, -INF, 0.0, -0.0, 1e-45, -1e-45, 1e-39, 3.4e38, -3.4e38, 1.0, -2.5]
    return floats(values, list(shape) or None)


def special_rows():
    return floats([value for row in SPECIAL_ROWS for value in row], [len(SPECIAL_ROWS), 3])


def extremes(*shape):
    return longs([I64_MIN, I64_MAX, 2**53 + 1, 2**53, -(2**31) - 1, 0], list(shape) or None)


def failed():
    """Its problem is add's."""
    return call("add", random(2), random(3))


def views(*shape, source=random):
    """Tensors of this shape whose values do not lie in row-major order."""
    last = len(shape) - 1
    yield call("transpose", source(*shape[::-1]), list(range(last, -1, -1)))
    yield call("slice", source(*shape[:-1], 2 * shape[-1] + 1), -1, 1, shape[-1], 2)
    yield call("flip", source(*shape), sorted({0, last}))
    yield call("broadcast_to", source(1, *shape[1:]), list(shape))
    if len(shape) in (3, 4) and source is not integers:  # a convolution's result is channels-last
        image, weights = eighths(*shape[:-3], 2, *shape[-2:]), eighths(shape[-3], 2, 1, 1)
        yield call("conv2d", image, weights, None, 1, 0, "identity")
