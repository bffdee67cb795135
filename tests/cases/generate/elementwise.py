"""Cases for making and reading tensors, and for operations on single elements."""

from inputs import (
    INF,
    NAN,
    any_bits,
    eighths,
    extremes,
    failed,
    floats,
    integers,
    longs,
    positive,
    random,
    specials,
    views,
)
from references import ACTIVATIONS, COMPARISONS
from table import call, equal, exact, fails, near, passes_failure_on

SHAPES = [[], [0], [2, 0, 3], [2, 3], [67], [3, 1, 2, 1, 2, 1, 2, 3], [301, 257]]


def filled(name):
    value = [-1.5] if name == "full" else []
    for shape in SHAPES:
        exact(name, shape, *value)
    for special in [NAN, -INF, -0.0, 1e-45] if value else []:
        exact(name, [3], special)
    fails("INVALID_ARGUMENT", "-3")(name, [2, -3], *value)
    fails("LIMIT_EXCEEDED")(name, [1] * 9, *value)
    fails("LIMIT_EXCEEDED")(name, [2**32, 2**32], *value)


def arange(name):
    for start, count in [(0, 5), (-2.5, 67), (7, 0), (0, 70001), (2**24 - 2, 6), (INF, 2)]:
        exact(name, start, count)
    fails("INVALID_ARGUMENT", "-1")(name, 0, -1)


def from_list(name):
    values = (extremes() if name.endswith("i64") else specials()).arguments[1]
    exact(name, [2, len(values) // 2], values)
    exact(name, [], [7])
    exact(name, [3, 0], [])
    fails("SHAPE_MISMATCH", "[2, 2]", "3")(name, [2, 2], [1, 2, 3])
    fails("SHAPE_MISMATCH", "[]")(name, [], [])
    fails("INVALID_ARGUMENT", "-1")(name, [-1], [1])


def unchanged(name):
    rest = [2] if name == "with_workers" else []
    for x in [random(), random(0), specials(), extremes(), *views(3, 4, 5)]:
        exact(name, x, *rest)
    passes_failure_on(name, failed(), *rest)
    if rest:
        fails("INVALID_ARGUMENT", "-1")(name, random(2), -1)


def cast(name):
    limits = floats([0.9, -0.9, 2.5, -2.5, 2**31, -(2**31), 2**63, -(2**63), 9.2233715e18])
    for dtype in ["i64", "f32"]:
        for x in [random(), random(0, 2), specials(), limits, extremes(), any_bits(1031)]:
            exact(name, x, dtype)
        for x in [*views(5, 7), *views(5, 7, source=integers)]:
            exact(name, x, dtype)
    passes_failure_on(name, failed(), "i64")


def item(name):
    for x in [random(), random(1, 1), floats([-0.0]), floats([NAN]), longs([2**53 + 1])]:
        exact(name, x)
    exact(name, call("slice", random(9), 0, 4, 1, 1))
    fails("SHAPE_MISMATCH", "[2]")(name, random(2))
    fails("SHAPE_MISMATCH", "[0]")(name, random(0))


def flat(name):
    value = [-7] if name == "write_flat" else []
    for x in [random(3, 4, 5), integers(3, 4, 5), *views(3, 4, 5)]:
        exact(name, x, 37, *value)
    exact(name, random(), 0, *value)
    exact(name, specials(), 4, *value)
    exact(name, extremes(), 2, *value)
    for shape, index in [([2, 3], 6), ([2, 3], -1), ([0], 0), ([2], 2**32)]:
        fails("INDEX_OUT_OF_BOUNDS", str(index))(name, random(*shape), index, *value)
    passes_failure_on(name, failed(), 0, *value)


def binary(name):
    case, on_specials, source = exact, exact, eighths if name in COMPARISONS else random
    if name == "pow":
        case, on_specials, source = near(4), near(4, sampled=False), positive
        on_specials(name, floats([-2, -1, -0.5, 0.5], [4, 1]), floats([-3, 2, 0.5, 3, 2**24, INF]))
    if name in ("maximum", "minimum"):
        on_specials = equal
    for shape in SHAPES:
        case(name, source(*shape), source(*shape))
    broadcasts = [([], [5]), ([19], []), ([3, 1], [17]), ([2, 1, 5], [3, 1]), ([0, 1], [1, 3])]
    for a, b in [*broadcasts, ([70, 31, 33], [70, 1, 1]), ([1025], [67, 1025])]:
        case(name, source(*a), source(*b))
    for x in views(3, 5, 7, source=source):
        case(name, x, source(5, 7))
        case(name, source(3, 5, 7), x)
    on_specials(name, specials(12, 1), specials())
    case(name, any_bits(1031), any_bits(1031))
    case(name, integers(5, 1), integers(7))
    case(name, integers(7), source(7))
    if name != "pow":
        exact(name, extremes(6, 1), extremes())
    fails("SHAPE_MISMATCH", "[2] and [3]")(name, random(2), random(3))
    fails("SHAPE_MISMATCH", "[2, 0] and [2]")(name, random(2, 0), random(2))
    passes_failure_on(name, random(2), failed())
    passes_failure_on(name, failed(), call("zeros", [-1]))


def unary_cases(case, name, *rest, source=random, on_specials=None):
    for x in [*(source(*shape) for shape in SHAPES), *views(2, 3, 3, source=source), integers(5)]:
        case(name, x, *rest)
    (on_specials or case)(name, specials(), *rest)
    passes_failure_on(name, failed(), *rest)


def with_scalar(name):
    compares = name.removesuffix("_scalar") in COMPARISONS
    unary_cases(exact, name, 0.375, source=eighths if compares else random)
    for value in [NAN, INF, 0.0, -0.0, 1e-39, 3.0]:
        exact(name, specials(), value)


def exact_unary(name):
    rest = [0.1] if name == "leaky_relu" else []
    unary_cases(exact, name, *rest)
    exact(name, any_bits(1031), *rest)


def math_function(name):
    # GELU's formula cancels below zero, in PyTorch as here.
    ulps, absolute = 2 if name in ("exp", "log") else 4, 1e-6 if "gelu" in name else 0.0
    case = near(ulps, absolute)
    unary_cases(case, name, source=positive if name == "log" else random)
    case(name, any_bits(40))
    case(name, call("mul_scalar", random(40), 8))
    case(name, floats([-104, -103, -88, -87, -20, -3, 3, 6, 20, 88.7, 88.8, 1e-20, 0.9999999]))


def rectifier(name):
    rest = [-0.5, 1.25] if name == "clamp" else []
    unary_cases(exact, name, *rest, on_specials=equal)
    equal(name, call("arange", -8, 17), *rest)
    for low, high in [(-INF, INF), (1, 1), (2, -2), (-INF, 0), (NAN, 1), (0, NAN)] if rest else []:
        equal(name, specials(), low, high)


def activate(name):
    for activation in ["identity", *ACTIVATIONS, {"leaky_relu": 0.2}]:
        near(4, 1e-6)(name, call("mul_scalar", random(19), 4), activation)
    unary_cases(near(4), name, "tanh")


def select(name):
    for mask, yes, no in [([], [], []), ([0], [], [1]), ([67],) * 3, ([3, 1, 1], [4, 1], [5])]:
        exact(name, call("greater_scalar", random(*mask), 0), random(*yes), random(*no))
    exact(name, eighths(301, 257), random(257), random(301, 1))
    for x in views(3, 5, 7, source=eighths):
        exact(name, x, random(7), x)
    exact(name, specials(12, 1), specials(), random())
    exact(name, eighths(9, 6), extremes(), integers(9, 1))
    exact(name, longs([0, 1, 2**32, -1]), integers(4), random(4))
    fails("SHAPE_MISMATCH", "[2]", "[3]")(name, random(2), random(1), random(3))
    passes_failure_on(name, random(2), random(2), failed())


WRITERS = {
    "full zeros ones": filled,
    "arange": arange,
    "from_list from_list_i64": from_list,
    "copy with_workers": unchanged,
    "cast": cast,
    "item": item,
    "read_flat write_flat": flat,
    "add sub mul div maximum minimum pow " + " ".join(COMPARISONS): binary,
    " ".join(f"{name}_scalar" for name in ["add", "sub", "mul", "div", *COMPARISONS]): with_scalar,
    "select": select,
    "sqrt neg abs leaky_relu apply apply_indexed": exact_unary,
    "exp log erf sin cos sigmoid silu tanh hard_sigmoid hard_swish gelu gelu_tanh": math_function,
    "relu relu6 clamp": rectifier,
    "activate": activate,
}
