"""Cases for reductions and for moving elements."""

from inputs import (
    NAN,
    SPECIAL_ROWS,
    eighths,
    extremes,
    failed,
    floats,
    integers,
    longs,
    random,
    special_rows,
    specials,
    views,
)
from table import call, exact, fails, invalid, near, out_of_bounds, passes_failure_on

# Shapes and axes: short and long, innermost and strided, around a block of 1,024, threaded.
ALONG = [([1], 0), ([2, 3], 0), ([2, 3], -1), ([3, 5, 7], 1), ([67, 19], 0), ([19, 67], 1)]
ALONG += [([3, 1024], 1), ([3, 1025], 1), ([2500, 5], 0), ([301, 257], 0), ([301, 257], 1)]


def whole(name):
    for shape in [[], [0], [3, 0], [2, 3], [67], [1024], [1025], [301, 257], [1024 * 1024 + 5]]:
        exact(name, random(*shape))
    for x in [*views(3, 5, 7), *views(7, 19, 23), integers(3, 7)]:
        exact(name, x)
    for row in SPECIAL_ROWS:
        exact(name, floats(row))
    if name in ("max", "min"):
        exact(name, extremes())
    passes_failure_on(name, failed())


def along_axis(case, name, *rest, source=random):
    for shape, axis in [*ALONG, ([0, 3], 1)]:
        case(name, source(*shape), *rest, axis)
    for axis, x in enumerate(views(3, 5, 7, source=source)):
        case(name, x, *rest, axis % 3)
    case(name, special_rows(), *rest, 1)
    case(name, call("swap_axes", special_rows(), 0, 1), *rest, 0)
    case(name, integers(3, 5), *rest, 1)
    for axis in [2, -3]:
        fails("AXIS_OUT_OF_BOUNDS", f"axis {axis}", "rank 2")(name, random(2, 3), *rest, axis)
    passes_failure_on(name, failed(), *rest, 0)


def reduction(name):
    along_axis(exact, name, source=eighths if name == "argmax" else random)
    if name == "argmax":
        fails("INVALID_ARGUMENT", "[3, 0]")(name, random(3, 0), 1)
        exact(name, floats([-0.0, 0.0, -0.0]), 0)
    else:
        exact(name, random(3, 0), 1)
    if name in ("max_axis", "min_axis", "argmax"):
        exact(name, extremes(3, 2), 1)
    out_of_bounds(name, random(), 1)


def sum_dims(name):
    for keepdim in [False, True]:
        for axes in [[], [1], [0, 2], [2, 0], [-1, 1], [0, 1, 2]]:
            exact(name, random(3, 5, 7), axes, keepdim)
        for axes in [[], [0], [-1]]:
            exact(name, random(), axes, keepdim)
        exact(name, random(2, 0, 3), [1], keepdim)
    for x in [random(37, 5, 61), *views(37, 5, 61), integers(2, 3, 4)]:
        exact(name, x, [2, 0], False)
    exact(name, special_rows(), [1], True)
    out_of_bounds(name, random(2, 3), [2], False)
    out_of_bounds(name, random(2, 3), [0, 0, 5], False)
    out_of_bounds(name, random(), [1], False)
    fails("DUPLICATE_AXIS")(name, random(2, 3), [1, -1], False)
    fails("DUPLICATE_AXIS")(name, random(), [0, -1], False)
    passes_failure_on(name, failed(), [], False)


def reduce_to(name):
    for shape in [[], [1], [7], [5, 1], [3, 1, 7], [1, 1, 1], [3, 5, 7]]:
        exact(name, random(3, 5, 7), shape)
    for x in views(37, 5, 61):
        exact(name, x, [5, 1])
    exact(name, random(), [])
    exact(name, random(0, 3), [1, 3])
    exact(name, special_rows(), [8, 1])
    for shape in [[2], [1, 2, 3], [4, 3]]:
        fails("SHAPE_MISMATCH", "[2, 3]", str(shape))(name, random(2, 3), shape)
    passes_failure_on(name, failed(), [])


def normalisation(name):
    # A float32 sum of a thousand terms is good to about 2e-6, which is up to 32 ULP.
    case = near(32, 2e-6 if name == "log_softmax" else 0.0)
    along_axis(case, name)
    case(name, random(3, 0), 1)
    case(name, floats([1000, 1001, 999, -1000]), 0)
    case(name, floats([0, 0, 3e-13, 4e-13], [2, 2]), 1)
    out_of_bounds(name, random(), 1)


def top_k(name):
    along_axis(exact, name, 1, source=eighths)
    for shape, k in [([9], 0), ([9], 9), ([3, 67], 10), ([70001], 10), ([2, 1500], 1200), ([0], 0)]:
        exact(name, eighths(*shape), k, -1)
        exact(name, random(*shape[::-1]), k, 0)
    exact(name, specials(), 12, 0)
    exact(name, special_rows(), 3, 1)
    exact(name, extremes(), 6, 0)
    invalid(name, random(3), 4, 0)
    invalid(name, random(3), -1, 0)


def moves(name, *rest):
    """The cases that all moves share, on tensors of rank 3."""
    for x in [random(2, 3, 2), specials(2, 3, 2), call("concat", [extremes(1, 3, 2)] * 2, 0)]:
        exact(name, x, *rest)
    for x in views(2, 3, 2):
        exact(name, x, *rest)
    passes_failure_on(name, failed(), *rest)


def reshape(name):
    moves(name, [4, -1])
    for old, new in [([], [1, 1]), ([1], []), ([], [-1]), ([0, 3], [3, 0, 5]), ([0, 3], [-1, 3])]:
        exact(name, random(*old), new)
    for x in views(6, 35, 19):
        exact(name, x, [2, 3, 7, 5, 19])
        exact(name, x, [-1, 19])
    for shape in [[4], [4, -1], [0, -1]]:
        fails("SHAPE_MISMATCH", "[2, 3]")(name, random(2, 3), shape)
    invalid(name, random(2, 3), [-1, -1])
    invalid(name, random(2, 3), [-2, -3])
    fails("LIMIT_EXCEEDED")(name, random(1), [1] * 9)


def transpose(name):
    moves(name, [2, 0, -2])
    for shape, order in [([], []), ([0, 3], [1, 0]), ([67, 19], [1, 0]), ([301, 257], [1, 0])]:
        exact(name, random(*shape), order)
    exact(name, random(3, 1, 2, 5, 2, 1, 2, 3), [7, 2, 0, 5, 3, 1, 6, 4])
    out_of_bounds(name, random(2, 3), [0, 2])
    out_of_bounds(name, random(2, 3, 4), [0, 0, 3])
    fails("DUPLICATE_AXIS")(name, random(2, 3), [1, -1])
    fails("SHAPE_MISMATCH", "[2, 3]")(name, random(2, 3), [0])


def swap_axes(name):
    moves(name, 0, -2)
    for shape, a, b in [([3], 0, 0), ([0, 3], 0, 1), ([5, 67, 19], 1, 2)]:
        exact(name, random(*shape), a, b)
    out_of_bounds(name, random(2, 3), 0, 2)
    out_of_bounds(name, random(), 0, 0)


def broadcast_to(name):
    moves(name, [2, 2, 3, 2])
    for old, new in [([], []), ([], [67]), ([1], [0]), ([3, 1], [2, 3, 19]), ([257], [301, 257])]:
        exact(name, random(*old), new)
    for shape in [[2, 4], [3], [1, 3]]:
        fails("SHAPE_MISMATCH", "[2, 3]", str(shape))(name, random(2, 3), shape)
    invalid(name, random(1), [-1])
    fails("LIMIT_EXCEEDED")(name, random(1), [2**32, 2**32])


def flip(name):
    moves(name, [0, -1])
    for shape, axes in [([], []), ([3], []), ([0, 3], [0, 1]), ([67], [0]), ([301, 257], [1])]:
        exact(name, random(*shape), axes)
    out_of_bounds(name, random(2, 3), [2])
    fails("DUPLICATE_AXIS")(name, random(2, 3), [0, -2])


def slice_(name):
    moves(name, 1, 0, 2, 2)
    for start, count, step in [(0, 67, 1), (3, 19, 3), (66, 1, 100), (67, 0, 1), (0, 0, 5)]:
        exact(name, random(3, 67), -1, start, count, step)
    exact(name, random(0, 3), 1, 1, 2, 1)
    for start, count, step in [(0, 6, 1), (5, 1, 1), (1, 3, 2), (-1, 1, 1), (1, 2**32, 2**32)]:
        fails("INDEX_OUT_OF_BOUNDS")(name, random(5), 0, start, count, step)
    invalid(name, random(5), 0, 0, 2, 0)
    invalid(name, random(5), 0, 0, -1, 1)
    out_of_bounds(name, random(), 0, 0, 1, 1)


def set_slice(name):
    moves(name, 1, 1, integers(2, 2, 2))
    for part in [random(3, 5, 7), random(3, 5, 0), *views(3, 5, 7)]:
        exact(name, random(3, 5, 19), -1, 12, part)
    exact(name, random(301, 257), 0, 1, random(299, 257))
    for start in [4, -1]:
        fails("INDEX_OUT_OF_BOUNDS")(name, random(5), 0, start, random(2))
    fails("SHAPE_MISMATCH", "[2, 3]", "[1, 2]")(name, random(2, 3), 0, 0, random(1, 2))
    out_of_bounds(name, random(), 0, 0, random())
    passes_failure_on(name, random(2), 0, 0, failed())


def concat(name):
    for axis in [0, 1, -1]:
        exact(name, list(views(3, 5, 7)), axis)
    for shapes in [[[3]], [[2, 3], [2, 0], [2, 67]], [[0, 1], [0, 2]], [[301, 257], [301, 3]]]:
        exact(name, [random(*shape) for shape in shapes], -1)
    exact(name, [random(2) for _ in range(40)], 0)
    exact(name, [specials(), integers(3)], 0)
    exact(name, [extremes(), integers(3)], 0)
    fails("SHAPE_MISMATCH", "[2, 3]", "[2, 4]")(name, [random(2, 3), random(2, 4)], 0)
    fails("SHAPE_MISMATCH", "[2, 3]", "[3]")(name, [random(2, 3), random(3)], 0)
    invalid(name, [], 0)
    out_of_bounds(name, [random(), random()], 0)
    passes_failure_on(name, [random(2), failed()], 0)


def gather(name):
    moves(name, longs([2, -3, 2]), 1)
    for shape in [[], [0], [2, 19]]:
        for axis in [0, 1, -1]:
            exact(name, random(5, 6, 7), integers(*shape, low=-5, high=5), axis)
    exact(name, random(300, 257), integers(301, low=0, high=300), 0)
    for indices in views(3, 4, source=integers):
        exact(name, random(10, 2), indices, 0)
    for index in [3, -4, 2**32]:
        fails("INDEX_OUT_OF_BOUNDS", str(index))(name, random(3), longs([0, index]), 0)
    fails("INDEX_OUT_OF_BOUNDS")(name, random(0), longs([0]), 0)
    fails("TYPE_MISMATCH")(name, random(3), floats([0]), 0)
    fails("LIMIT_EXCEEDED")(name, random(*[1] * 8), longs([0], [1, 1]), 0)
    out_of_bounds(name, random(3), longs([0]), 1)


def pad(name):
    value = [-3] if name == "pad" else []
    moves(name, [0, 1, 2], [1, 0, 3], *value)
    exact(name, random(), [], [], *value)
    exact(name, random(0, 3), [0, 1], [0, 1], *value)
    exact(name, random(67), [19], [70], *value)
    exact(name, random(301, 257), [2, 1], [0, 5], *value)
    if value:
        exact(name, random(0), [1], [2], NAN)
        exact(name, random(1), [1], [0], -0.0)
    else:
        fails("INVALID_ARGUMENT", "[0]")(name, random(0), [1], [0])
    fails("SHAPE_MISMATCH", "[2, 3]")(name, random(2, 3), [1], [1, 1], *value)
    invalid(name, random(3), [-1], [0], *value)
    fails("LIMIT_EXCEEDED")(name, random(1, 1), [2**32] * 2, [0, 0], *value)


WRITERS = {
    "sum mean max min": whole,
    "sum_axis mean_axis max_axis min_axis argmax": reduction,
    "sum_dims": sum_dims,
    "reduce_to": reduce_to,
    "softmax log_softmax normalize": normalisation,
    "top_k arg_top_k": top_k,
    "reshape": reshape,
    "transpose": transpose,
    "swap_axes": swap_axes,
    "broadcast_to": broadcast_to,
    "flip": flip,
    "slice": slice_,
    "set_slice": set_slice,
    "concat": concat,
    "gather": gather,
    "pad pad_edge": pad,
}
